#include "core/engine/python/tensor_watch.h"

#include <pybind11/stl.h>
#include <torch/csrc/autograd/python_variable.h>

namespace py = pybind11;

namespace graphstep {
namespace {

class TensorWatch {
public:
    /// A table, a key in it, and the object that it holds there.
    using Item = std::tuple<py::dict, py::object, py::object>;

    TensorWatch(std::vector<Item> items, const std::vector<py::object>& tensors, bool watches_requires_grad)
        : items_(std::move(items)), watches_requires_grad_(watches_requires_grad) {
        for (const py::object& object : tensors) {
            if (!THPVariable_Check(object.ptr())) {
                throw py::type_error("only tensors can be watched");
            }
            const at::Tensor& tensor = THPVariable_Unpack(object.ptr());
            seen_.push_back({object, tensor.const_data_ptr(), tensor.scalar_type(), tensor.requires_grad(),
                             at::DimVector(tensor.sizes()), at::DimVector(tensor.strides())});
        }
    }

    bool all_same() const {
        const auto holds = [](const Item& item) {
            return PyDict_GetItem(std::get<0>(item).ptr(), std::get<1>(item).ptr()) ==
                   std::get<2>(item).ptr();
        };
        return std::ranges::all_of(items_, holds) && std::ranges::all_of(seen_, [&](const Seen& then) {
                   const at::Tensor& now = THPVariable_Unpack(then.object.ptr());
                   return now.has_storage() && now.const_data_ptr() == then.address &&
                          now.scalar_type() == then.dtype && now.sizes().equals(then.sizes) &&
                          now.strides().equals(then.strides) &&
                          (!watches_requires_grad_ || now.requires_grad() == then.requires_grad);
               });
    }

private:
    struct Seen {
        py::object object;
        const void* address;
        c10::ScalarType dtype;
        bool requires_grad;
        at::DimVector sizes;
        at::DimVector strides;
    };

    std::vector<Item> items_;
    bool watches_requires_grad_;
    std::vector<Seen> seen_;
};

}  // namespace

void define_tensor_watch(py::module_& module) {
    py::class_<TensorWatch>(module, "TensorWatch")
        .def(py::init<std::vector<TensorWatch::Item>, const std::vector<py::object>&, bool>())
        .def("all_same", &TensorWatch::all_same);
}

}  // namespace graphstep
