#include "views/diff/diff_model.h"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int context_rows = 2;
constexpr int rows_of_a_change = 6;
constexpr int rows_of_a_loop = 12;

/// "add(float32[4×8], 1.5) → float32[4×8]"
std::string compact_call(RunRef side, OpId id) {
    const Op& op = side.op(id);
    std::string text;
    for (const Argument& argument : op.arguments) {
        if (!argument.is_none()) {
            text += (text.empty() ? "" : ", ") + argument_text(side.run(), argument);
        }
    }
    return fmt::format("{}  {}({}){}", id, op_name(side.symbols(), op), text,
                       op.results.empty() ? "" : " → " + argument_text(side.run(), op.results.front()));
}

/// Only what differs from the partner, which a narrow column might otherwise cut off: "add(…, alpha=1.5)".
std::string changed_call(RunRef side, OpId id, RunRef other, OpId partner) {
    const Op& op = side.op(id);
    const Op& theirs = other.op(partner);
    const Operator& called = side.symbols().operators[op.operator_id];
    std::vector<std::string> parts;
    for (std::size_t index = 0; index < std::min(op.arguments.size(), theirs.arguments.size()); ++index) {
        if (const std::string text = argument_text(side.run(), op.arguments[index]);
            text != argument_text(other.run(), theirs.arguments[index])) {
            parts.push_back(called.parameters[index] + "=" + text);
        } else if (!op.arguments[index].is_none() && (parts.empty() || parts.back() != "…")) {
            parts.emplace_back("…");
        }
    }
    const std::string result = op.results.empty() ? "" : argument_text(side.run(), op.results.front());
    const bool same_result =
        theirs.results.empty() || result == argument_text(other.run(), theirs.results.front());
    return fmt::format("{}  {}({}){}", id, op_name(side.symbols(), op), fmt::join(parts, ", "),
                       same_result ? "" : " → " + result);
}

}  // namespace

void DiffModel::set_comparison(ComparisonPtr comparison) {
    beginResetModel();
    comparison_ = std::move(comparison);
    unfolded_.clear();
    build_rows();
    endResetModel();
}

void DiffModel::unfold(int hunk) {
    beginResetModel();
    unfolded_.insert(hunk);
    build_rows();
    endResetModel();
}

void DiffModel::build_rows() {
    rows_.clear();
    for (int index = 0; comparison_ && index < std::ssize(comparison_->diff.hunks); ++index) {
        add_hunk(index);
    }
}

void DiffModel::add_hunk(int index) {
    const std::vector<Hunk>& hunks = comparison_->diff.hunks;
    const Hunk& hunk = hunks[index];
    const int length = std::max(hunk.left.size(), hunk.right.size());
    const bool equal = hunk.kind == Hunk::Kind::equal;
    int head = equal          ? (index > 0 ? context_rows : 0)
               : hunk.repeats ? std::min(hunk.repeats->body_ops, rows_of_a_loop)
                              : rows_of_a_change;
    const int tail = equal && index + 1 < std::ssize(hunks) ? context_rows : 0;
    if (unfolded_.contains(index) || head + tail + 1 >= length) {
        head = length;
    }
    if (!equal) {
        rows_.push_back({Row::Kind::heading, index});
    }
    for (int offset = 0; offset < length; ++offset) {
        if (offset == head) {
            rows_.push_back({Row::Kind::fold, index, no_id, no_id, length - head - tail});
            offset = length - tail - 1;
        } else {
            rows_.push_back({Row::Kind::ops, index,
                             offset < hunk.left.size() ? hunk.left.first + offset : no_id,
                             offset < hunk.right.size() ? hunk.right.first + offset : no_id});
        }
    }
}

QString DiffModel::text(const Row& row, int column, bool in_full) const {
    const RunDiff& diff = comparison_->diff;
    const Hunk& hunk = diff.hunks[row.hunk];
    if (row.kind == Row::Kind::heading) {
        return column != 0 ? QString()
                           : qt(fmt::format("Change of {}: {}", name_of(hunk.kind), diff.describe(hunk)));
    }
    if (row.kind == Row::Kind::fold) {
        const bool whole_repeats = hunk.repeats && row.hidden % hunk.repeats->body_ops == 0;
        return column != 0
                   ? QString()
                   : qt("▸ " + (whole_repeats
                                    ? count_text(row.hidden / hunk.repeats->body_ops, "more repeat")
                                    : count_text(row.hidden,
                                                 hunk.kind == Hunk::Kind::equal ? "equal op" : "more op")));
    }
    const auto [side, op] =
        column < right_op ? std::pair(diff.left, row.left) : std::pair(diff.right, row.right);
    if (op == no_id) {
        return {};
    }
    if (column == left_op || column == right_op) {
        if (in_full || hunk.kind == Hunk::Kind::equal || hunk.kind == Hunk::Kind::structure) {
            return qt(compact_call(side, op));
        }
        return qt(column == left_op ? changed_call(side, op, diff.right, row.right)
                                    : changed_call(side, op, diff.left, row.left));
    }
    return side.place(op) != nullptr ? qt(side.place(op)->short_location()) : QString();
}

QVariant DiffModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) {
        return {};
    }
    const Row& row = rows_[index.row()];
    const Hunk::Kind kind = comparison_->diff.hunks[row.hunk].kind;
    switch (role) {
        case Qt::DisplayRole:
            return text(row, index.column(), false);
        case Qt::ToolTipRole:
            return tooltip(row.kind == Row::Kind::fold ? "Click, or press Enter, to unfold."
                                                       : text(row, index.column(), true));
        case Qt::ForegroundRole:
            return row.kind == Row::Kind::heading ? stronger(change_color(kind), 0.3)
                   : row.kind == Row::Kind::fold || index.column() % 2 == 1 ? colors().muted
                                                                            : colors().ink;
        case Qt::BackgroundRole:
            if (row.kind != Row::Kind::ops) {
                return row.kind == Row::Kind::heading ? tint(change_color(kind), 0.2) : colors().chrome;
            }
            if ((index.column() < right_op ? row.left : row.right) == no_id) {
                return QBrush(colors().rule, Qt::BDiagPattern);
            }
            return kind == Hunk::Kind::equal ? colors().paper : tint(change_color(kind), 0.09);
        default:
            return {};
    }
}

QVariant DiffModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (role != Qt::DisplayRole || orientation != Qt::Horizontal || !comparison_) {
        return {};
    }
    const RunDiff& diff = comparison_->diff;
    if (section == left_line || section == right_line) {
        return "Line";
    }
    return qt(section == left_op ? fmt::format("{}, {}", run_name(*diff.left.capture, diff.left.index),
                                               count_text(std::ssize(diff.left.run().ops), "op"))
                                 : fmt::format("{}, {}", comparison_->other_name(),
                                               count_text(std::ssize(diff.right.run().ops), "op")));
}

}  // namespace graphstep
