#include "core/engine/debug/contributions.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/argsort.h>

#include <cmath>

#include "core/debugger/geometry.h"
#include "core/engine/inspect/elements.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/rules/program/element_flow.h"

namespace graphstep {
namespace {

using Index = std::vector<std::int64_t>;

struct ReadOperand {
    std::string role;
    TensorId tensor = no_id;
    int argument = 0;
    /// Its place in a list of tensors, or `no_id`.
    int item = no_id;
};

bool same_number(double left, double right) {
    return left == right || (std::isnan(left) && std::isnan(right));
}

Index index_in(const Tensor& tensor, std::int64_t flat) {
    return index_in_tensor(parse_slice("", tensor.sizes), flat);
}

/// On the host, as float64.
at::Tensor real_numbers(const at::Tensor& values) {
    const at::Tensor on_host = values.cpu();
    return (on_host.is_complex() ? on_host.abs() : on_host).to(c10::kDouble);
}

/// Higher for the elements that are more to blame for `result`.
at::Tensor blame_of(const at::Tensor& numbers, double result) {
    constexpr double largest = std::numeric_limits<double>::max();
    const at::Tensor blame = numbers.abs().nan_to_num(largest / 2, largest / 4).clamp_max(largest / 2);
    // Zeros are equal by chance too often.
    return result == 0 ? blame : blame.masked_fill(numbers.eq(result), largest);
}

class ContributionSearch {
public:
    ContributionSearch(const Replayer& before, const OperatorInfo& info, const WrittenElement& written,
                       const ReportProgress& progress)
        : before_(before),
          run_(before.plan().run()),
          op_(run_.ops[before.position()]),
          info_(info),
          name_(info.description.short_name()),
          written_(written),
          progress_(progress) {
        list_operands();
    }

    std::vector<WeighedContribution> run() {
        const bool is_on_lists = name_.starts_with("_foreach_") || name_.starts_with("_fused_");
        if (is_on_lists) {
            keep_own_items();
        }
        if (before_.plan().handle(op_).hasTag(at::Tag::pointwise) || name_ == "copy_" ||
            name_ == "_to_copy" || (is_on_lists && !name_.ends_with("norm") && !name_.ends_with("max"))) {
            std::ranges::for_each(operands_, [&](const ReadOperand& operand) { add_broadcast(operand); });
        } else if (!add_largest_term()) {
            search_by_changing();
        }
        return std::move(found_);
    }

private:
    void list_operands() {
        for (int argument = 0; argument < std::ssize(op_.arguments); ++argument) {
            const bool is_list = op_.arguments[argument].as<TensorRef>() == nullptr;
            int item = 0;
            for_each_tensor(op_.arguments[argument], [&](const TensorRef& tensor) {
                const std::string& parameter = info_.description.parameters[argument];
                if (info_.parameters[argument].read && !run_.storage_of(tensor.id).opaque &&
                    before_.has_value(tensor.id) && run_.tensors[tensor.id].element_count() > 0 &&
                    has_numbers(before_.value(tensor.id))) {
                    operands_.push_back({is_list ? fmt::format("{}[{}]", parameter, item) : parameter,
                                         tensor.id, argument, is_list ? item : no_id});
                }
                ++item;
            });
        }
    }

    /// An op on lists makes each tensor from those at the same place.
    void keep_own_items() {
        int own = no_id;
        for (const Argument::List* values : {&op_.arguments, &op_.results}) {
            for (const Argument& value : *values) {
                const std::vector<TensorId> items = tensor_ids(value);
                if (const auto found = std::ranges::find(items, written_.tensor); found != items.end()) {
                    own = static_cast<int>(found - items.begin());
                }
            }
        }
        std::erase_if(operands_, [&](const ReadOperand& operand) {
            return operand.item != no_id && operand.item != own;
        });
    }

    void add(const ReadOperand& operand, const Index& index) {
        const Tensor element = element_of(run_.tensors[operand.tensor], index);
        found_.push_back(
            {{operand.role, operand.tensor, index, text_at(before_, element)}, number_at(before_, element)});
    }

    void add_broadcast(const ReadOperand& operand) {
        const std::vector<std::int64_t>& sizes = run_.tensors[operand.tensor].sizes;
        if (at::is_expandable_to(sizes, run_.tensors[written_.tensor].sizes.get())) {
            Index index(written_.index.end() - std::ssize(sizes), written_.index.end());
            std::ranges::transform(index, sizes, index.begin(), [](std::int64_t place, std::int64_t size) {
                return size == 1 ? 0 : place;
            });
            add(operand, index);
        }
    }

    /// Returns false unless the op is a matrix product.
    bool add_largest_term() {
        const bool has_bias = name_ == "addmm" || name_ == "baddbmm" || name_ == "addmv";
        if ((!has_bias && name_ != "mm" && name_ != "bmm" && name_ != "mv" && name_ != "dot") ||
            operands_.size() < (has_bias ? 3 : 2)) {
            return false;
        }
        const ReadOperand& left = operands_[has_bias ? 1 : 0];
        const ReadOperand& right = operands_[has_bias ? 2 : 1];
        const DirectDispatch direct;
        at::Tensor row = before_.value(left.tensor);
        at::Tensor column = before_.value(right.tensor);
        Index in_left(written_.index.begin(), written_.index.begin() + row.dim() - 1);
        Index in_right = column.dim() == 1 ? Index{0} : written_.index;
        for (const std::int64_t place : in_left) {
            row = row.select(0, place);
        }
        if (column.dim() > 1) {
            column =
                (column.dim() == 3 ? column.select(0, in_right.front()) : column).select(1, in_right.back());
        }
        const std::int64_t term =
            blame_of(real_numbers(row).mul(real_numbers(column)), 0).argmax().item<std::int64_t>();
        in_left.push_back(term);
        in_right[in_right.size() < 2 ? 0 : in_right.size() - 2] = term;
        add(left, in_left);
        add(right, in_right);
        has_bias ? add_broadcast(operands_.front()) : void();
        return true;
    }

    bool can_be_changed(const ReadOperand& operand) const {
        // Such ops check their operands on the device, where a failure is a sticky fault.
        const bool checks_values = name_.starts_with("binary_cross_entropy") ||
                                   name_.starts_with("linalg_") || name_.starts_with("_linalg_");
        const bool samples = op_.generator != no_id && name_.find("dropout") == std::string_view::npos &&
                             name_.find("attention") == std::string_view::npos && !info_.description.kernel;
        const at::Tensor values = before_.value(operand.tensor);
        const bool may_be_index =
            !values.is_floating_point() && !values.is_complex() &&
            (is_index(info_.description, operand.argument) || is_custom(info_.description) ||
             info_.description.kernel || operand.argument > 0) &&
            operand.item == no_id;
        return !checks_values && !samples && !may_be_index && !is_index(info_.description, operand.argument);
    }

    /// `values` with those of its elements replaced.
    static at::Tensor changed(const at::Tensor& values, const at::Tensor& places, bool to_zero) {
        const at::Tensor flat = values.cpu().flatten();
        const bool has_nan = values.is_floating_point() || values.is_complex();
        const at::Tensor wide = has_nan ? widened(flat) : flat;
        const at::Tensor others = to_zero   ? wide.new_zeros({places.numel()})
                                  : has_nan ? wide.new_full({places.numel()}, std::nan(""))
                                            : wide.index_select(0, places).eq(0).to(wide.scalar_type());
        return wide.index_copy(0, places, others).to(values.scalar_type()).reshape(values.sizes());
    }

    double result_with(Replayer trial, TensorId tensor, const at::Tensor& values) const {
        progress_({}, 0);
        trial.set_value(tensor, values);
        trial.step();
        return number_at(trial, element_of(run_.tensors[written_.tensor], written_.index));
    }

    /// The smallest count from 1 to `most` for which `holds` is true, or 0.
    static std::int64_t least_count(std::int64_t most, const auto& holds) {
        if (most == 0 || !holds(most)) {
            return 0;
        }
        std::int64_t low = 0;
        for (std::int64_t middle = 1; low + 1 < most; middle = (low + most + 1) / 2) {
            (holds(middle) ? most : low) = middle;
        }
        return most;
    }

    at::Tensor by_blame(const at::Tensor& values) const {
        return at::argsort(blame_of(real_numbers(values).flatten(), written_.value), true, 0, true);
    }

    /// A NaN hides what else changes, so the operands' NaNs and infinities are first set to 0, and then put
    /// back.
    bool add_non_finite() {
        const DirectDispatch direct;
        Replayer healed = before_;
        std::vector<std::pair<const ReadOperand*, at::Tensor>> suspects;
        for (const ReadOperand& operand : operands_) {
            const at::Tensor values = before_.value(operand.tensor);
            const auto bad = real_numbers(values).isfinite().logical_not().sum().item<std::int64_t>();
            if (bad > 0 && can_be_changed(operand)) {
                suspects.emplace_back(&operand, by_blame(values).narrow(0, 0, bad));
                healed.set_value(operand.tensor, changed(values, suspects.back().second, true));
            }
        }
        for (const auto& [operand, places] : suspects) {
            const at::Tensor values = before_.value(operand->tensor);
            const auto reaches_result = [&](std::int64_t count) {
                const at::Tensor some = changed(values, places.slice(0, count), true);
                return !std::isfinite(result_with(healed, operand->tensor, some));
            };
            if (const std::int64_t count =
                    reaches_result(0) ? 0 : least_count(places.numel(), reaches_result);
                count > 0) {
                add(*operand,
                    index_in(run_.tensors[operand->tensor], places[count - 1].item<std::int64_t>()));
            }
        }
        return !found_.empty();
    }

    void add_by_changing(const ReadOperand& operand) {
        const DirectDispatch direct;
        const at::Tensor values = before_.value(operand.tensor);
        const at::Tensor places = by_blame(values);
        const auto changes_result = [&](std::int64_t count) {
            const at::Tensor some = changed(values, places.narrow(0, 0, count), std::isnan(written_.value));
            return !same_number(result_with(before_, operand.tensor, some), written_.value);
        };
        if (const std::int64_t count = least_count(places.numel(), changes_result); count > 0) {
            add(operand, index_in(run_.tensors[operand.tensor], places[count - 1].item<std::int64_t>()));
        }
    }

    void search_by_changing() {
        if (!std::isfinite(written_.value) && add_non_finite()) {
            return;
        }
        for (const ReadOperand& operand : operands_) {
            try {
                can_be_changed(operand) ? add_by_changing(operand) : void();
            } catch (const ReplayError&) {
                // The op refuses such values, so nothing is said of this operand.
                continue;
            }
        }
    }

    const Replayer& before_;
    const Run& run_;
    const Op& op_;
    const OperatorInfo& info_;
    std::string_view name_;
    const WrittenElement& written_;
    const ReportProgress& progress_;
    std::vector<ReadOperand> operands_;
    std::vector<WeighedContribution> found_;
};

}  // namespace

double number_at(const Replayer& replayer, const Tensor& element) {
    double number = 0;
    Elements(view_of(replayer.state().memory[element.storage], element), "").read(0, std::span(&number, 1));
    return number;
}

std::string text_at(const Replayer& replayer, const Tensor& element) {
    return Elements(view_of(replayer.state().memory[element.storage], element), "").text(0);
}

std::vector<WeighedContribution> contributions_to(const Replayer& before, const OperatorInfo& info,
                                                  const WrittenElement& written,
                                                  const std::vector<bool>& is_weight,
                                                  const ReportProgress& progress) {
    std::vector<WeighedContribution> found = ContributionSearch(before, info, written, progress).run();
    const Run& run = before.plan().run();
    const bool is_bad = !std::isfinite(written.value);
    std::ranges::stable_sort(found, std::greater(), [&](const WeighedContribution& one) {
        const Tensor& tensor = run.tensors[one.contribution.tensor];
        // A mask only chooses, and a NaN that it has passed over is no cause.
        const bool is_value = tensor.dtype.get() != "bool" && (is_bad || std::isfinite(one.value));
        return std::tuple(
            is_value, same_number(one.value, written.value) && (one.value != 0 || !is_weight[tensor.storage]),
            is_bad && std::isnan(one.value), is_bad && std::isinf(one.value), !is_weight[tensor.storage],
            std::isnan(one.value) ? 0 : std::abs(one.value));
    });
    return found;
}

bool passes_over(Replayer before, const Tensor& element) {
    Memory& memory = before.state().memory[element.storage];
    memory.own();
    {
        const DirectDispatch direct;
        memory.as_bytes()[extent_of(element).first].bitwise_xor_(1);
    }
    const std::string altered = text_at(before, element);
    before.step();
    return text_at(before, element) == altered;
}

std::vector<TensorId> written_tensors(const Op& op, const OperatorInfo& info) {
    std::vector<TensorId> written = tensor_ids(op.results);
    for (std::size_t index = 0; index < op.arguments.size(); ++index) {
        if (info.parameters[index].written || info.parameters[index].written_if_flag) {
            std::ranges::copy(tensor_ids(op.arguments[index]), std::back_inserter(written));
        }
    }
    return written;
}

}  // namespace graphstep
