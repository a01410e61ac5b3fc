// The bytes are a safetensors file. Its array "value" is JSON that says how the others, which are numbered,
// make up the value.

#include "core/engine/values/packed_values.h"

#include <ATen/Context.h>
#include <ATen/Functions.h>
#include <spdlog/spdlog.h>
#include <torch/custom_class.h>

#include <sstream>

#include "core/arrays/safetensors.h"
#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/memory.h"
#include "core/engine/values/names.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

constexpr std::array compressed_layouts{c10::kSparseCsr, c10::kSparseCsc, c10::kSparseBsr, c10::kSparseBsc};

/// These only pack weights when they are restored. An extension's class could do anything.
bool holds_quantized_weights(const std::string& type) {
    return type.starts_with("__torch__.torch.classes.quantized.") ||
           type == "__torch__.torch.classes.rnn.CellParamsBase";
}

class ValuePacker {
public:
    std::string pack(const c10::IValue& value) {
        const std::string structure = json_text(describe(value));
        arrays_.push_back({"value", "uint8", {std::ssize(structure)}, structure});
        std::ostringstream bytes;
        write_safetensors(bytes, std::move(arrays_));
        return std::move(bytes).str();
    }

private:
    Json describe(const c10::IValue& value) {
        if (value.isTensor()) {
            return describe_tensor(value.toTensor());
        }
        if (value.isTuple() || value.isList()) {
            Json items = Json::array();
            for (const c10::IValue& item :
                 value.isTuple() ? value.toTupleRef().elements().asArrayRef() : value.toListRef()) {
                items.push_back(describe(item));
            }
            return items;
        }
        if (value.isObject()) {
            const c10::ClassTypePtr type = value.toObjectRef().type();
            const std::string name = type->name().value_or(c10::QualifiedName()).qualifiedName();
            TORCH_CHECK(holds_quantized_weights(name), "it is a ", name);
            return {{"kind", "object"},
                    {"type", name},
                    {"engine", static_cast<int>(at::globalContext().qEngine())},
                    {"state", describe(type->getMethod("__getstate__")({value}))}};
        }
        return value.isNone()     ? Json()
               : value.isBool()   ? Json(value.toBool())
               : value.isInt()    ? Json(value.toInt())
               : value.isDouble() ? Json(value.toDouble())
                                  : Json(value.toStringRef());
    }

    Json describe_tensor(const at::Tensor& tensor) {
        TORCH_CHECK(!tensor.is_meta() && !tensor.unsafeGetTensorImpl()->is_python_dispatch(),
                    "it has no values");
        if (tensor.is_nested()) {
            return {{"kind", "nested"}, {"parts", describe(tensor.unbind())}};
        }
        if (tensor.is_quantized()) {
            return describe_quantized(tensor);
        }
        if (tensor.is_sparse()) {
            return {{"kind", "coo"},
                    {"sizes", tensor.sizes().vec()},
                    {"coalesced", tensor.is_coalesced()},
                    {"indices", describe(tensor._indices())},
                    {"values", describe(tensor._values())}};
        }
        if (const auto* layout = std::ranges::find(compressed_layouts, tensor.layout());
            layout != compressed_layouts.end()) {
            const bool by_rows = *layout == c10::kSparseCsr || *layout == c10::kSparseBsr;
            return {{"kind", "compressed"},
                    {"layout", layout - compressed_layouts.begin()},
                    {"sizes", tensor.sizes().vec()},
                    {"compressed", describe(by_rows ? tensor.crow_indices() : tensor.ccol_indices())},
                    {"plain", describe(by_rows ? tensor.col_indices() : tensor.row_indices())},
                    {"values", describe(tensor.values())}};
        }
        if (tensor.is_mkldnn()) {
            return {{"kind", "mkldnn"}, {"values", describe(tensor.to_dense())}};
        }
        // As bytes, since safetensors lacks some dtypes.
        const at::Tensor& dense = kept_.emplace_back(tensor.cpu().clone(c10::MemoryFormat::Contiguous));
        const auto bytes = static_cast<std::int64_t>(dense.nbytes());
        arrays_.push_back({std::to_string(arrays_.size()),
                           "uint8",
                           {bytes},
                           {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()}});
        return {{"kind", "strided"},
                {"array", arrays_.back().name},
                {"dtype", dtype_name(dense.scalar_type())},
                {"sizes", dense.sizes().vec()}};
    }

    Json describe_quantized(const at::Tensor& tensor) {
        const at::Tensor integers = tensor.int_repr();
        TORCH_CHECK(integers.sizes() == tensor.sizes(), "its elements are smaller than a byte");
        if (tensor.qscheme() == c10::kPerTensorAffine) {
            return {{"kind", "quantized"},
                    {"values", describe(integers)},
                    {"scale", tensor.q_scale()},
                    {"zero_point", tensor.q_zero_point()}};
        }
        return {{"kind", "quantized_by_channel"},
                {"values", describe(integers)},
                {"scales", describe(tensor.q_per_channel_scales())},
                {"zero_points", describe(tensor.q_per_channel_zero_points())},
                {"axis", tensor.q_per_channel_axis()}};
    }

    std::vector<at::Tensor> kept_;
    std::vector<Array> arrays_;
};

class ValueUnpacker {
public:
    ValueUnpacker(std::string_view bytes, c10::Device device) : device_(device) {
        for (const Array& array : parse_safetensors(bytes)) {
            arrays_[array.name] = array.bytes;
        }
    }

    c10::IValue unpack() { return value_of(parse_json(arrays_.at("value")), c10::AnyType::get()); }

private:
    /// `type` says whether a JSON list stands for a tuple, and what a list's elements are.
    c10::IValue value_of(const Json& json, c10::TypePtr type) {
        if (const auto* optional = type->castRaw<c10::OptionalType>()) {
            type = optional->getElementType();
        }
        if (json.is_object()) {
            return json.at("kind") == "object" ? object_of(json) : tensor_of(json);
        }
        if (json.is_array()) {
            return items_of(json, type);
        }
        return json.is_null()             ? c10::IValue()
               : json.is_boolean()        ? c10::IValue(json.get<bool>())
               : json.is_number_integer() ? c10::IValue(json.get<std::int64_t>())
               : json.is_number()         ? c10::IValue(json.get<double>())
                                          : c10::IValue(json.get<std::string>());
    }

    c10::IValue items_of(const Json& json, const c10::TypePtr& type) {
        if (const auto* list_type = type->castRaw<c10::ListType>()) {
            c10::impl::GenericList list(list_type->getElementType());
            for (const Json& item : json) {
                list.push_back(value_of(item, list_type->getElementType()));
            }
            return list;
        }
        const auto* tuple = type->castRaw<c10::TupleType>();
        std::vector<c10::IValue> items;
        for (const Json& item : json) {
            items.push_back(
                value_of(item, tuple != nullptr ? tuple->elements().at(items.size()) : c10::AnyType::get()));
        }
        return c10::ivalue::Tuple::create(std::move(items));
    }

    c10::IValue object_of(const Json& json) {
        const std::string name = json.at("type");
        const c10::ClassTypePtr type = holds_quantized_weights(name) ? torch::getCustomClass(name) : nullptr;
        TORCH_CHECK(type != nullptr, "there is no class ", name);
        // The engine that is in force decides how the weights are packed, and so how sums round.
        const at::QEngine earlier = at::globalContext().qEngine();
        at::globalContext().setQEngine(static_cast<at::QEngine>(json.at("engine").get<std::uint8_t>()));
        const ScopeExit restore([&] { at::globalContext().setQEngine(earlier); });
        torch::jit::Function& set_state = type->getMethod("__setstate__");
        const c10::IValue object = c10::ivalue::Object::create(c10::StrongTypePtr(nullptr, type), 1);
        set_state({object, value_of(json.at("state"), set_state.getSchema().arguments().at(1).type())});
        return object;
    }

    at::Tensor tensor_of(const Json& json) {
        const std::string kind = json.at("kind");
        const auto part = [&](const char* key) { return tensor_of(json.at(key)); };
        if (kind == "nested") {
            return at::_nested_tensor_from_tensor_list(
                value_of(json.at("parts"), c10::ListType::ofTensors()).toTensorVector());
        }
        if (kind == "quantized") {
            return at::_make_per_tensor_quantized_tensor(part("values"), json.at("scale"),
                                                         json.at("zero_point"));
        }
        if (kind == "quantized_by_channel") {
            return at::_make_per_channel_quantized_tensor(part("values"), part("scales"), part("zero_points"),
                                                          json.at("axis"));
        }
        if (kind == "mkldnn") {
            return part("values").to_mkldnn();
        }
        const std::vector<std::int64_t> sizes = json.at("sizes");
        if (kind == "coo") {
            const at::Tensor indices = part("indices");
            const at::Tensor values = part("values");
            const bool is_coalesced = json.at("coalesced");
            at::_validate_sparse_coo_tensor_args(indices.cpu(), values.cpu(), sizes, is_coalesced);
            return at::_sparse_coo_tensor_unsafe(indices, values, sizes,
                                                 values.options().layout(c10::kSparse), is_coalesced);
        }
        if (kind == "compressed") {
            const c10::Layout layout = compressed_layouts.at(json.at("layout"));
            const std::array parts{part("compressed"), part("plain"), part("values")};
            at::_validate_sparse_compressed_tensor_args(parts[0].cpu(), parts[1].cpu(), parts[2].cpu(), sizes,
                                                        layout);
            return at::_sparse_compressed_tensor_unsafe(parts[0], parts[1], parts[2], sizes,
                                                        parts[2].options().layout(layout));
        }
        const std::string_view bytes = arrays_.at(json.at("array"));
        const c10::ScalarType dtype = dtype_named(json.at("dtype").get<std::string>());
        TORCH_CHECK(!c10::isQIntType(dtype) && at::detail::computeStorageNbytesContiguous(
                                                   sizes, c10::elementSize(dtype)) == bytes.size(),
                    "a tensor does not have its recorded size");
        const at::Tensor tensor = at::empty(sizes, dtype);
        std::ranges::copy(bytes, Memory::of(tensor).span().begin());
        return tensor.to(device_);
    }

    c10::Device device_;
    std::map<std::string, std::string_view> arrays_;
};

}  // namespace

std::optional<std::string> pack_value(const c10::IValue& value) {
    const DirectDispatch direct;
    try {
        return ValuePacker().pack(value);
    } catch (const c10::Error& error) {
        spdlog::debug("a value is not saved, since {}", error_summary(error));
        return std::nullopt;
    }
}

c10::IValue unpack_value(std::string_view bytes, c10::Device device) {
    const DirectDispatch direct;
    try {
        return ValueUnpacker(bytes, device).unpack();
    } catch (const std::exception& error) {
        throw InputError("a saved sparse, nested or quantized value cannot be restored: {}",
                         error_summary(error));
    }
}

}  // namespace graphstep
