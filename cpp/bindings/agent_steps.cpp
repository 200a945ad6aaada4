// `act` and `observe` run at every step of a user's loop, and pybind11's dispatch would cost more
// than their work. So they are plain methods of Python's C API, with arguments by position.

#include <cstring>

#include "bindings/bound_agent.hpp"
#include "engine/rows.hpp"

namespace bu {
namespace {

// Python takes this for a sign that it holds a batch, or that it must name the bad argument.
[[noreturn]] void refuse_type() {
    PyErr_Clear();
    throw py::type_error("the arguments must be plain numbers");
}

std::int64_t plain_whole(PyObject* given) {
    const std::int64_t value = PyLong_AsLongLong(given);
    if (value == -1 && PyErr_Occurred()) refuse_type();
    return value;
}

double plain_real(PyObject* given) {
    // Some versions of NumPy would convert an array of one entry, with a warning.
    const bool maybe_array = !PyFloat_Check(given) && PySequence_Check(given);
    if (maybe_array && py::int_(py::getattr(given, "ndim", py::int_(1))).cast<int>() != 0) {
        refuse_type();
    }
    const double value = PyFloat_AsDouble(given);
    if (value == -1 && PyErr_Occurred()) refuse_type();
    return value;
}

bool plain_flag(PyObject* given) {
    if (PyBool_Check(given)) return given == Py_True;
    if (std::strcmp(Py_TYPE(given)->tp_name, "numpy.bool") != 0) refuse_type();
    return PyObject_IsTrue(given) == 1;
}

PyObject* act(BoundAgent& self, PyObject* const* given) {
    const std::int64_t step = plain_whole(given[0]), state = plain_whole(given[1]);
    check_place(self.idle().task, step, state);
    const int now = self.agent.task.folded(step), here = static_cast<int>(state);
    if (self.agent.must_plan(now, here)) {
        self.work([&](Team& team) { self.agent.policy_for(now, here, team); });
    }
    return PyLong_FromLong(self.agent.solved_action(now, here));
}

PyObject* observe(BoundAgent& self, PyObject* const* given) {
    const Transition transition = checked_transition(
        self.agent.task, plain_whole(given[0]), plain_whole(given[1]), plain_whole(given[2]),
        plain_real(given[3]), plain_whole(given[4]), plain_flag(given[5]));
    self.idle().observe(transition);
    Py_RETURN_NONE;
}

// Has pybind11 turn the exception that is being handled into Python's.
PyObject* raise_in_python() {
    const py::cpp_function rethrow(
        [thrown = std::current_exception()] { std::rethrow_exception(thrown); });
    return PyObject_CallNoArgs(rethrow.ptr());
}

template <PyObject* (*kMethod)(BoundAgent&, PyObject* const*), Py_ssize_t kArguments>
PyObject* call_plainly(PyObject* self, PyObject* const* given, Py_ssize_t count) {
    try {
        // Python has checked the type of `self`.
        void* const agent =
            reinterpret_cast<py::detail::instance*>(self)->get_value_and_holder().value_ptr();
        if (count != kArguments || agent == nullptr) refuse_type();
        return kMethod(*static_cast<BoundAgent*>(agent), given);
    } catch (const std::exception&) {
        return raise_in_python();
    }
}

}  // namespace

void bind_agent_steps(py::class_<BoundAgent>& agent) {
    const auto untyped = [](auto* method) {
        return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(method));
    };
    static PyMethodDef methods[] = {
        {"act", untyped(&call_plainly<act, 2>), METH_FASTCALL, nullptr},
        {"observe", untyped(&call_plainly<observe, 6>), METH_FASTCALL, nullptr},
    };
    for (PyMethodDef& method : methods) {
        agent.attr(method.ml_name) = py::reinterpret_steal<py::object>(
            PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(agent.ptr()), &method));
    }
}

}  // namespace bu
