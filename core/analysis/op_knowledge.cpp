#include "core/analysis/op_knowledge.h"

#include <algorithm>
#include <array>
#include <map>

namespace graphstep {
namespace {

using HazardKind = Hazard::Kind;

bool is_mask(const OpCall& call, const TensorRef& tensor) {
    const std::string& dtype = call.run.tensors[tensor.id].dtype;
    return dtype == "bool" || dtype == "uint8";
}

/// One mask, one host number and no accumulation: CUDA runs that as masked_fill_.
bool is_masked_fill(const OpCall& call) {
    int indices = 0;
    int masks = 0;
    for_each_tensor(call["indices"], [&](const TensorRef& index) {
        ++indices;
        masks += is_mask(call, index) && !index.on_host ? 1 : 0;
    });
    const TensorRef* values = call.tensor("values");
    return indices == 1 && masks == 1 && !call.is_true("accumulate") && values != nullptr &&
           values->on_host && call.run.tensors[values->id].element_count() == 1;
}

bool indexes_by_device_mask(const OpCall& call) {
    bool found = false;
    for_each_tensor(call["indices"],
                    [&](const TensorRef& index) { found |= is_mask(call, index) && !index.on_host; });
    return found && !is_masked_fill(call);
}

bool lacks_output_size(const OpCall& call) {
    return call["output_size"].is_none();
}

bool lacks_range(const OpCall& call) {
    return call["min"] == call["max"];
}

bool copies_to_host(const OpCall& call) {
    return call.tensor("self") != nullptr && !call.on_device("self");
}

bool compares_values(const OpCall& call) {
    const TensorRef* self = call.tensor("self");
    const TensorRef* other = call.tensor("other");
    return self != nullptr && other != nullptr &&
           call.run.tensors[self->id].sizes == call.run.tensors[other->id].sizes &&
           call.run.tensors[self->id].element_count() > 0;
}

OpFacts reads(std::string_view parameter, std::string_view reason, std::string_view fix,
              bool (*when)(const OpCall&) = nullptr) {
    return {.hazard = {HazardKind::host_read, parameter, when, reason, fix}};
}

OpFacts sized_by(std::string_view parameter, std::string_view reason, std::string_view fix,
                 bool (*when)(const OpCall&) = nullptr) {
    return {.hazard = {HazardKind::dynamic_shape, parameter, when, reason, fix}};
}

/// Keyed by "name" or, where overloads differ, "name.overload". ATen's namespace is left out.
class Table : public std::map<std::string_view, OpFacts, std::less<>> {
public:
    Table() {
        add_memory_facts();
        add_host_reads();
        add_dynamic_shapes();
    }

private:
    void add(std::initializer_list<std::string_view> names, const OpFacts& facts) {
        for (const std::string_view name : names) {
            emplace(name, facts);
        }
    }

    void add_memory_facts() {
        add({"empty", "empty_strided", "empty_permuted", "empty_like", "new_empty", "new_empty_strided",
             "resize_", "resize_as_"},
            {.allocates = true, .ignores_self = true});
        add({"zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "randint_like", "new_zeros",
             "new_ones", "new_full", "fill_", "zero_", "bernoulli_", "normal_", "uniform_", "random_",
             "exponential_"},
            {.ignores_self = true});
        add({"from_file", "save", "debugprims::load_tensor", "image::read_file", "image::write_file"},
            {.touches_files = true});
        add({"cudnn_batch_norm"}, {.hidden_writes = {"running_mean", "running_var"},
                                   .hidden_writes_if = "training",
                                   .has_scratch_results = true});
        add({"native_batch_norm", "miopen_batch_norm"},
            {.hidden_writes = {"running_mean", "running_var"}, .hidden_writes_if = "training"});
        add({"batch_norm_update_stats", "batch_norm_gather_stats", "batch_norm_gather_stats_with_counts"},
            {.hidden_writes = {"running_mean", "running_var"}});
        add({"_pad_packed_sequence", "_pack_padded_sequence_backward"}, {.host_parameters = {"batch_sizes"}});
        add({"_pack_padded_sequence"}, {.host_parameters = {"lengths"}, .host_result = 1});
        add({"_scaled_dot_product_flash_attention_for_cpu", "_ctc_loss", "mkldnn_rnn_layer", "_embedding_bag",
             "_embedding_bag_forward_only", "log_sigmoid_forward", "_scaled_dot_product_flash_attention",
             "_scaled_dot_product_efficient_attention", "_scaled_dot_product_cudnn_attention",
             "_flash_attention_forward", "_efficient_attention_forward"},
            {.has_scratch_results = true});
        add({"_cudnn_rnn"},
            {.hidden_writes = {"dropout_state"}, .hidden_writes_if = "train", .has_scratch_results = true});
        add({"_cudnn_rnn_backward"}, {.hidden_writes = {"reserve"}});
    }

    void add_host_reads() {
        add({"_local_scalar_dense"}, reads("self", "turns a device tensor into a Python number",
                                           "Keep the value in a tensor and read it after the replay, or "
                                           "compute with tensor operations such as torch.where."));
        add({"equal"}, reads("self", "returns a Python bool",
                             "Use (a == b).all(), which stays on the device.", compares_values));
        add({"allclose"}, reads("self", "returns a Python bool",
                                "Use torch.isclose(a, b).all(), which stays on the device."));
        add({"masked_fill.Tensor", "masked_fill_.Tensor"},
            reads("value", "reads its tensor value on the host",
                  "Use torch.where(mask, value, x), which takes the tensor as it is."));
        add({"index_fill.int_Tensor", "index_fill_.int_Tensor"},
            reads("value", "reads its tensor value on the host",
                  "Use index_copy with the value expanded to shape, or pass a Python number."));
        const std::string_view scale_linspace =
            "Use start + (end - start) * torch.linspace(0, 1, steps, device=...).";
        add({"linspace.Tensor_Tensor", "linspace.Tensor_Scalar", "logspace.Tensor_Tensor",
             "logspace.Tensor_Scalar"},
            reads("start", "reads its end points on the host", scale_linspace));
        add({"linspace.Scalar_Tensor", "logspace.Scalar_Tensor"},
            reads("end", "reads its end points on the host", scale_linspace));
        add({"histc"}, reads("self", "reads the data's range on the host when min equals max",
                             "Pass min and max.", lacks_range));
        add({"normal.Tensor_Tensor", "normal.float_Tensor", "normal.Tensor_Tensor_out",
             "normal.float_Tensor_out"},
            reads("std", "checks a tensor std on the host", "Use mean + std * torch.randn_like(std)."));
        add({"_linalg_check_errors"},
            reads("info", "(inside inv, solve, cholesky and the like) checks for failure on the host",
                  "Use the _ex form, such as torch.linalg.inv_ex or solve_ex, and look at its info after the "
                  "replay."));
        const std::string_view decomposition =
            "waits for the device, as PyTorch documents for this decomposition";
        const std::string_view move_out =
            "Move the call out of the captured region, or use an iteration with a fixed number of steps.";
        add({"_linalg_eigh", "_linalg_svd"}, reads("A", decomposition, move_out));
        add({"linalg_eig", "linalg_eigvals", "_linalg_eigvals", "linalg_pinv"},
            reads("self", decomposition, move_out));
        for (const std::string_view name : {"linalg_cholesky_ex", "linalg_ldl_factor_ex"}) {
            add({name}, checks_errors("self"));
        }
        add({"linalg_inv_ex", "_linalg_solve_ex", "linalg_lu_factor_ex"}, checks_errors("A"));
        add({"_fused_moving_avg_obs_fq_helper"},
            reads("self", "reads its observer's switches on the host",
                  "Freeze the observers and use plain fake quantisation."));

        OpFacts ctc = reads("log_probs", "copies its lengths to the host",
                            "Compute the loss outside the captured region.");
        ctc.has_scratch_results = true;
        add({"_ctc_loss.Tensor"}, ctc);

        OpFacts copy = reads("src", "copies a device tensor into host memory",
                             "Copy into a tensor on the device, and bring that to the host after the replay.",
                             copies_to_host);
        copy.ignores_self = true;
        copy.copied_parameters = {"src"};
        add({"copy_"}, copy);
    }

    static OpFacts checks_errors(std::string_view parameter) {
        return reads(parameter, "checks for failure on the host",
                     "Pass check_errors=False, and look at info after the replay.",
                     [](const OpCall& call) { return call.is_true("check_errors"); });
    }

    void add_dynamic_shapes() {
        const std::string_view keep_mask =
            "Keep the full shape and apply the mask with torch.where or a multiplication.";
        add({"nonzero"},
            sized_by("self", "returns one row for each non-zero element",
                     "Keep the full shape and use a mask, or use torch.nonzero_static with a fixed size."));
        add({"masked_select"},
            sized_by("mask", "returns one element for each true entry of its mask", keep_mask));
        OpFacts index =
            sized_by("indices", "with a boolean mask selects as many elements as the mask has true entries",
                     keep_mask, indexes_by_device_mask);
        index.copied_parameters = {"indices", "values"};
        add({"index", "index_put", "index_put_", "_index_put_impl_"}, index);
        add({"_unique", "_unique2", "unique_dim", "unique_consecutive", "unique_dim_consecutive"},
            sized_by("self", "returns one element for each distinct value",
                     "Count into a tensor of fixed size with scatter_add_, or sort and mask the repeats."));
        add({"bincount"}, sized_by("self", "is as long as its largest value demands, even with minlength",
                                   "Use torch.zeros(n, device=...).scatter_add_(0, index, weights)."));
        add({"repeat_interleave.Tensor"},
            sized_by("repeats", "is as long as the sum of its repeats",
                     "Pass output_size, padding the repeats to a fixed total if need be.",
                     lacks_output_size));
        add({"torchvision::nms"},
            sized_by("dets", "keeps as many boxes as survive",
                     "Capture the model up to the raw boxes and scores, and run NMS after the replay."));
        add({"_to_sparse", "_to_sparse_csr", "_to_sparse_csc", "_to_sparse_bsr", "_to_sparse_bsc"},
            sized_by("self", "stores one entry for each non-zero element",
                     "Convert before the captured region, or stay dense."));
        add({"_nested_tensor_from_mask"},
            sized_by("mask", "cuts each row to the length that its mask gives",
                     "Build nn.TransformerEncoder with enable_nested_tensor=False."));
        add({"_nested_tensor_from_mask_left_aligned"},
            reads("mask", "checks the padding mask on the host",
                  "Build nn.TransformerEncoder with enable_nested_tensor=False."));
    }
};

bool lists(const std::vector<std::string_view>& names, std::string_view name) {
    return std::ranges::find(names, name) != names.end();
}

}  // namespace

const Argument& OpCall::operator[](std::string_view parameter) const {
    static const Argument none;
    const int position = called.parameter(parameter);
    return position == no_id ? none : op.arguments[position];
}

const TensorRef* OpCall::tensor(std::string_view parameter) const {
    const auto* found = (*this)[parameter].as<TensorRef>();
    return found != nullptr && found->id != no_id ? found : nullptr;
}

bool OpCall::on_device(std::string_view parameter) const {
    bool found = false;
    for_each_tensor((*this)[parameter], [&](const TensorRef& tensor) { found |= !tensor.on_host; });
    return found;
}

bool OpCall::is_true(std::string_view parameter) const {
    return (*this)[parameter] == Argument{true};
}

const OpFacts& facts_of(const Operator& called) {
    static const Table table;
    static const OpFacts ordinary;
    const std::string name(called.short_name());
    for (const std::string& key : {name + "." + called.overload, name}) {
        if (const auto found = table.find(key); found != table.end()) {
            return found->second;
        }
    }
    return ordinary;
}

bool writes_selected(const Operator& called) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"index_put_", "_index_put_impl_", "index_copy_", "index_fill_", "index_add_", "index_reduce_",
         "masked_fill_", "masked_scatter_", "scatter_", "scatter_add_", "scatter_reduce_", "put_",
         "embedding_renorm_"});
    return std::ranges::count(names, called.short_name()) > 0;
}

const Hazard* hazard_of(const OpCall& call) {
    const Hazard& hazard = facts_of(call.called).hazard;
    const bool applies = hazard.kind != HazardKind::none && !call.op.cpu_only &&
                         call.on_device(hazard.parameter) && (hazard.when == nullptr || hazard.when(call));
    return applies ? &hazard : nullptr;
}

const TensorRef* misplaced_host_tensor(const OpCall& call) {
    bool uses_device = false;
    bool uses_host = false;
    for_each_tensor(call.op.arguments,
                    [&](const TensorRef& tensor) { (tensor.on_host ? uses_host : uses_device) = true; });
    if (!uses_device || !uses_host || call.op.kind != OpKind::work || is_masked_fill(call)) {
        return nullptr;
    }
    const OpFacts& facts = facts_of(call.called);
    const TensorRef* misplaced = nullptr;
    for (std::size_t position = facts.ignores_self ? 1 : 0; position < call.op.arguments.size(); ++position) {
        const std::string& parameter = call.called.parameters[position];
        for_each_tensor(call.op.arguments[position], [&](const TensorRef& tensor) {
            // A kernel takes a 0-dim host tensor by value.
            const bool by_value =
                call.run.tensors[tensor.id].sizes.empty() && !lists(facts.copied_parameters, parameter);
            if (tensor.on_host && !by_value && !lists(facts.host_parameters, parameter) &&
                misplaced == nullptr) {
                misplaced = &tensor;
            }
        });
    }
    return misplaced;
}

}  // namespace graphstep
