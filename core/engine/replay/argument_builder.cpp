#include "core/engine/replay/argument_builder.h"

#include <ATen/ScalarOps.h>

#include "core/analysis/op_knowledge.h"
#include "core/analysis/streams/task_graph.h"
#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

constexpr Overloaded to_scalar{
    [](std::complex<double> value) { return c10::Scalar(c10::complex<double>(value)); },
    [](auto value) { return c10::Scalar(value); },
};

class ArgumentBuilder {
public:
    ArgumentBuilder(const ReplayPlan& plan, const RunState& state, const Op& op,
                    const std::optional<at::Generator>& generator, const Memory* stand_in)
        : plan_(plan), state_(state), op_(op), generator_(generator), stand_in_(stand_in) {}

    c10::IValue build(const Argument& argument, const c10::TypePtr& type) {
        return std::visit(
            Overloaded{
                [](std::monostate) { return c10::IValue(); },
                [](bool value) { return c10::IValue(value); },
                [](std::int64_t value) { return c10::IValue(value); },
                [](double value) { return c10::IValue(value); },
                [](std::complex<double> value) { return c10::IValue(c10::complex<double>(value)); },
                [](const InternedString& text) { return c10::IValue(text.get()); },
                [](const Argument::Integers& values) { return c10::IValue(values); },
                [&](const TensorRef& tensor) { return c10::IValue(build_tensor(tensor)); },
                [](const WrappedNumber& number) {
                    return c10::IValue(
                        at::native::wrapped_scalar_tensor(std::visit(to_scalar, number.value)));
                },
                [](const Named& named) { return value_named(named); },
                [&](GeneratorRef) { return c10::IValue(generator_); },
                [&](const ObjectRef& object) { return find_object(object); },
                [&](const Argument::List& list) { return build_list(list, type); },
            },
            argument.value);
    }

private:
    at::Tensor build_tensor(const TensorRef& reference) {
        if (reference.id == no_id) {
            return {};
        }
        // Some kernels take a short cut when two arguments are the same object.
        if (const auto made = std::ranges::find(made_, reference, &Made::first); made != made_.end()) {
            return made->second;
        }
        const Tensor& described = plan_.run().tensors[reference.id];
        const Memory& memory =
            stand_in_ != nullptr && !touches_storage(plan_.run(), op_, described.storage) &&
                    plan_.device_of(plan_.run().storages[described.storage]) == stand_in_->device()
                ? *stand_in_
                : state_.memory[described.storage];
        at::Tensor tensor = view_of(memory, described, plan_.dtype(reference.id));
        if (reference.requires_grad && memory.bytes) {
            tensor.set_requires_grad(true);
        }
        if (made_.size() < remembered) {
            made_.emplace_back(reference, tensor);
        }
        return tensor;
    }

    c10::IValue find_object(const ObjectRef& object) const {
        if (object.id < 0 || object.id >= std::ssize(state_.objects) || state_.objects[object.id].isNone()) {
            throw InputError("it takes a {}, which a capture file cannot hold", object.type);
        }
        return state_.objects[object.id];
    }

    c10::IValue build_list(const Argument::List& elements, const c10::TypePtr& type) {
        const auto* optional = type->castRaw<c10::OptionalType>();
        const auto* list_type =
            (optional != nullptr ? optional->getElementType() : type)->castRaw<c10::ListType>();
        if (list_type == nullptr) {
            throw InputError("it was recorded with a list where it takes {}", type->str());
        }
        c10::impl::GenericList list(list_type->getElementType());
        list.reserve(elements.size());
        for (const Argument& element : elements) {
            list.push_back(build(element, list_type->getElementType()));
        }
        return list;
    }

    static constexpr std::size_t remembered = 8;
    using Made = std::pair<TensorRef, at::Tensor>;

    const ReplayPlan& plan_;
    const RunState& state_;
    const Op& op_;
    const std::optional<at::Generator>& generator_;
    const Memory* stand_in_;
    c10::SmallVector<Made, remembered> made_;
};

}  // namespace

torch::jit::Stack build_arguments(const ReplayPlan& plan, const RunState& state, const Op& op,
                                  const std::optional<at::Generator>& generator, const Memory* stand_in) {
    const std::vector<c10::Argument>& parameters = plan.handle(op).schema().arguments();
    ArgumentBuilder builder(plan, state, op, generator, stand_in);
    torch::jit::Stack stack;
    stack.reserve(parameters.size());
    for (std::size_t position = 0; position < parameters.size(); ++position) {
        stack.push_back(builder.build(op.arguments[position], parameters[position].type()));
    }
    return stack;
}

void move_seeds_to_host(const ReplayPlan& plan, const Op& op, torch::jit::Stack& arguments) {
    const Operator& called = plan.symbols().operators[op.operator_id];
    const std::vector<std::string>& seeds = facts_of(called).on_host_unless_captured;
    for (std::size_t position = 0; position < arguments.size(); ++position) {
        const auto* recorded = op.arguments[position].as<TensorRef>();
        // The table is needed only for a recording that was itself made in a capture.
        if (recorded != nullptr && recorded->id != no_id && arguments[position].toTensor().is_cuda() &&
            (recorded->on_host || std::ranges::count(seeds, called.parameters[position]) > 0) &&
            !std::ranges::binary_search(op.writes, plan.run().tensors[recorded->id].storage)) {
            arguments[position] = arguments[position].toTensor().cpu();
        }
    }
}

}  // namespace graphstep
