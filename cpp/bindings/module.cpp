#include "bindings/common.hpp"
#include "kernels/dispatch.hpp"

namespace bu {
namespace {

PyObject* input_error_type = nullptr;

void translate_input_error(std::exception_ptr thrown) {
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const InputError& error) {
        PyErr_SetString(input_error_type ? input_error_type : PyExc_ValueError, error.what());
    }
}

}  // namespace

Host python_host(Callbacks callbacks) {
    const auto check_in = [progress = callbacks.progress] {
        const py::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        if (!progress.is_none()) progress();
    };
    const auto require_memory = [require = callbacks.require_memory](double bytes) {
        const py::gil_scoped_acquire gil;
        if (!require.is_none()) require(bytes);
    };
    return {check_in, require_memory};
}

}  // namespace bu

PYBIND11_MODULE(_core, module) {
    // Raised whenever a seed's results change, so that studies do not mix old runs with new.
    module.attr("RESULTS_VERSION") = 5;

    py::register_local_exception_translator(bu::translate_input_error);
    module.def(
        "raise_input_errors_as",
        [](const py::object& kind) { bu::input_error_type = kind.inc_ref().ptr(); },
        py::arg("kind"));

    module.def("build_info", [] {
        py::list supported;
        for (const bu::Kernels* kernels : bu::supported_kernels()) supported.append(kernels->name);
        return py::dict(py::arg("isa") = bu::kernels().name, py::arg("supported_isas") = supported,
                        py::arg("openmp") = bu::Team::has_openmp(),
                        py::arg("compiler") = __VERSION__);
    });
    bu::bind_model(module);
    bu::bind_agent(module);
    bu::bind_plan(module);
    bu::bind_dirichlet(module);
    bu::bind_draws(module);
    bu::bind_neighbours(module);
    bu::bind_stem(module);
    bu::bind_bayesian_trees(module);
    bu::bind_equations(module);
    bu::bind_evaluation(module);
    bu::bind_infinite_horizon(module);
}
