#include "bindings/common.hpp"
#include "simd/dispatch.hpp"

PYBIND11_MODULE(_core, module) {
    // Raised whenever a seed's results change, so that studies do not mix old runs with new.
    module.attr("RESULTS_VERSION") = 1;

    module.def("build_info", [] {
        py::list supported;
        for (const bu::Kernels* kernels : bu::supported_kernels()) supported.append(kernels->name);
        return py::dict(py::arg("isa") = bu::kernels().name, py::arg("supported_isas") = supported,
                        py::arg("openmp") = bu::Team::has_openmp(),
                        py::arg("compiler") = __VERSION__);
    });
    bu::bind_model(module);
    bu::bind_agent(module);
    bu::bind_dirichlet(module);
    bu::bind_draws(module);
}
