#include "core/engine/launch/batch_norm_folding.h"

#include "core/analysis/op_knowledge.h"
#include "core/analysis/run_edits.h"
#include "core/base/sort_unique.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

class Folder {
public:
    Folder(const Symbols& symbols, Run& run, RunState& state)
        : symbols_(symbols),
          run_(run),
          state_(state),
          written_(written_storages(run)),
          users_(run.storages.size()) {
        for (const Op& op : run.ops) {
            for (const IdList* storages : {&op.reads, &op.writes}) {
                std::ranges::for_each(*storages, [&](StorageId storage) { ++users_[storage]; });
            }
        }
        for (const Port& port : run.outputs) {
            ++users_[run.tensors[port.tensor].storage];
        }
        for (const Storage& storage : run.storages) {
            last_identity_ = std::max(last_identity_, storage.identity);
        }
    }

    int fold_all() {
        const DirectDispatch direct;
        std::vector<bool> folded(run_.ops.size());
        for (OpId op = 0; op < std::ssize(run_.ops); ++op) {
            folded[op] = is_inference_norm(call(op)) && fold(op);
        }
        remove_ops(run_, folded);
        return static_cast<int>(std::ranges::count(folded, true));
    }

private:
    OpCall call(OpId op) const { return {symbols_.operators[run_.ops[op].operator_id], run_, run_.ops[op]}; }

    bool are_fixed(const OpCall& op, std::initializer_list<std::string_view> parameters) const {
        return std::ranges::all_of(parameters, [&](std::string_view parameter) {
            const TensorRef* tensor = op.tensor(parameter);
            return tensor == nullptr ||
                   (run_.storage_of(tensor->id).origin == StorageOrigin::state &&
                    !run_.storage_of(tensor->id).opaque && !written_[run_.tensors[tensor->id].storage]);
        });
    }

    bool is_inference_norm(const OpCall& op) const {
        const std::string_view name = op.called.short_name();
        if (name != "native_batch_norm" && name != "cudnn_batch_norm" &&
            name != "_native_batch_norm_legit_no_training") {
            return false;
        }
        const std::vector<TensorId> results = tensor_ids(op.op.results);
        return op.called.overload.empty() && !op.is_true("training") && op.tensor("running_var") != nullptr &&
               are_fixed(op, {"weight", "bias", "running_mean", "running_var"}) &&
               std::all_of(results.begin() + 1, results.end(),
                           [&](TensorId result) { return users_[run_.tensors[result].storage] <= 1; });
    }

    /// The op whose whole result the tensor is, if only one op uses it.
    OpId sole_source(TensorId tensor) const {
        const Storage& storage = run_.storage_of(tensor);
        return storage.origin == StorageOrigin::created && !storage.opaque &&
                       users_[run_.tensors[tensor].storage] == 2 &&
                       tensor_ids(run_.ops[storage.first_op].results) == std::vector{tensor}
                   ? storage.first_op
                   : no_id;
    }

    bool can_absorb(OpId op) const {
        return op != no_id && call(op).called.short_name() == "convolution" &&
               !call(op).is_true("transposed") && are_fixed(call(op), {"weight", "bias"});
    }

    /// In the order of their channels. None unless all of `source` comes from convolutions.
    std::vector<OpId> convolutions_in(OpId source) const {
        std::vector<OpId> found{source};
        if (source != no_id && call(source).called.short_name() == "cat" &&
            call(source)["dim"] == Argument{std::int64_t{1}}) {
            std::vector<TensorId> parts = tensor_ids(call(source)["tensors"]);
            found.clear();
            std::ranges::transform(parts, std::back_inserter(found),
                                   std::bind_front(&Folder::sole_source, this));
            sort_unique(parts);
            found.resize(parts.size() == found.size() ? found.size() : 0);
        }
        return std::ranges::all_of(found, std::bind_front(&Folder::can_absorb, this)) ? found
                                                                                      : std::vector<OpId>();
    }

    at::Tensor stored(const TensorRef& tensor) const {
        return view_of(state_.memory[run_.tensors[tensor.id].storage], run_.tensors[tensor.id]);
    }

    /// In float64, so that the folded weights are rounded once. `absent` fills in for a missing argument.
    at::Tensor precise(const OpCall& op, std::string_view parameter, const at::Tensor& absent) const {
        return op.tensor(parameter) != nullptr ? stored(*op.tensor(parameter)).to(c10::kDouble) : absent;
    }

    bool fold(OpId id) {
        const OpCall norm = call(id);
        const TensorId input = norm.tensor("input")->id;
        const TensorId output = tensor_ids(norm.op.results).front();
        const OpId source = sole_source(input);
        const std::vector<OpId> convolutions = convolutions_in(source);
        Tensor as_input = run_.tensors[output];
        as_input.storage = run_.tensors[input].storage;
        if (convolutions.empty() || as_input != run_.tensors[input]) {
            return false;
        }
        const at::Tensor variance = precise(norm, "running_var", {});
        const double epsilon = *norm[norm.called.parameter("eps") != no_id ? "eps" : "epsilon"].as<double>();
        const at::Tensor scale =
            precise(norm, "weight", variance.new_ones(variance.sizes())).div(variance.add(epsilon).sqrt());
        const at::Tensor shift = precise(norm, "bias", variance.new_zeros(variance.sizes()))
                                     .sub(precise(norm, "running_mean", {}).mul(scale));
        std::int64_t first = 0;
        for (const OpId convolution : convolutions) {
            const std::int64_t channels = run_.tensors[call(convolution).tensor("weight")->id].sizes[0];
            absorb(convolution, scale.narrow(0, first, channels), shift.narrow(0, first, channels));
            first += channels;
        }
        redirect(source, input, output);
        return true;
    }

    void absorb(OpId id, const at::Tensor& scale, const at::Tensor& shift) {
        const OpCall convolution = call(id);
        const at::Tensor weight = stored(*convolution.tensor("weight"));
        const std::string name = run_.storage_of(convolution.tensor("weight")->id).name;
        std::vector<std::int64_t> by_channel(weight.dim(), 1);
        by_channel.front() = -1;
        const at::Tensor bias =
            precise(convolution, "bias", scale.new_zeros(scale.sizes())).mul(scale).add(shift);
        // A clone keeps the layout, by which the kernel chooses that of its result.
        replace(id, "weight", name + " (folded)",
                weight.clone().copy_(weight.to(c10::kDouble).mul(scale.reshape(by_channel))));
        replace(id, "bias", name + " (folded bias)", bias.to(weight.scalar_type()));
        Op& op = run_.ops.edit(id);
        op.reads.clear();
        for_each_tensor(op.arguments, [&](const TensorRef& tensor) {
            op.reads.push_back(run_.tensors[tensor.id].storage);
        });
        sort_unique(op.reads);
    }

    void replace(OpId id, std::string_view parameter, const std::string& name, const at::Tensor& values) {
        const Memory memory = Memory::of(values);
        run_.tensors.push_back({static_cast<StorageId>(run_.storages.size()),
                                std::string(dtype_name(values.scalar_type())), 0, values.sizes().vec(),
                                values.strides().vec()});
        run_.storages.push_back({.origin = StorageOrigin::state,
                                 .identity = ++last_identity_,
                                 .bytes = memory.size(),
                                 .first_op = id,
                                 .name = name});
        state_.memory.push_back(memory);
        written_.push_back(false);
        users_.push_back(1);
        const int position = call(id).called.parameter(parameter);
        run_.ops.edit(id).arguments[position] = {TensorRef{static_cast<TensorId>(run_.tensors.size()) - 1}};
    }

    /// Has `source` give what the norm gave.
    void redirect(OpId source, TensorId from, TensorId to) {
        const StorageId storage = run_.tensors[to].storage;
        run_.ops.edit(source).results = {{TensorRef{to}}};
        run_.ops.edit(source).writes = {storage};
        run_.storages.edit(storage).first_op = source;
        run_.calls.edit_each(
            [&](ModuleCall& module_call) { std::ranges::replace(module_call.outputs, from, to); });
    }

    const Symbols& symbols_;
    Run& run_;
    RunState& state_;
    /// By storage, as recorded.
    std::vector<bool> written_;
    std::vector<int> users_;
    std::int64_t last_identity_ = 0;
};

}  // namespace

int fold_batch_norms(const Symbols& symbols, Run& run, RunState& state) {
    return Folder(symbols, run, state).fold_all();
}

}  // namespace graphstep
