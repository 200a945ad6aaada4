#include "bindings/common.hpp"

namespace bu {

void bind_equations(py::module_&) {}

}  // namespace bu
