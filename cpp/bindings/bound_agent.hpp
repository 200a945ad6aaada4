#pragma once

#include "bindings/common.hpp"
#include "engine/agent.hpp"

namespace bu {

struct BoundAgent {
    Agent agent;
    int threads;
    py::object require_memory;
    bool busy = false;  // read and written only with the GIL

    // Python code can run in the middle of a plan: a custom backup, a progress bar or a signal
    // handler. It must not get at the agent.
    Agent& idle() {
        if (busy) throw std::runtime_error("the agent cannot be used while it is planning");
        return agent;
    }

    // Calls work(team) without the GIL.
    template <class Work>
    void work(const Work& work, py::handle progress = py::none()) {
        idle();
        struct Busy {
            bool& flag;
            ~Busy() { flag = false; }
        } const until_done{busy = true};
        without_gil(threads, work, {progress, require_memory});
    }
};

// The methods that read out an agent's evidence and counters, and put them back.
void bind_agent_state(py::class_<BoundAgent>& agent);

// The same for Q-learning's table.
void bind_q_table(py::class_<BoundAgent>& agent);

// `act` and `observe`.
void bind_agent_steps(py::class_<BoundAgent>& agent);

}  // namespace bu
