#pragma once

#include "bindings/common.hpp"
#include "engine/recipe.hpp"
#include "engine/rows.hpp"

// Python's records as the engine's. The stub describes each.
namespace bu {

Task to_task(py::handle task);

// `custom` is called for the custom backup's Q.
Recipe to_recipe(py::handle recipe, const Task& task, const py::object& custom);

// These view their arrays, which have one dimension and must outlive them.
Rows to_rows(const py::tuple& columns);
Column to_real_column(py::handle array, std::size_t size);

}  // namespace bu
