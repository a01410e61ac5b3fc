#include "views/compare/tensor_comparison.h"

#include <QPushButton>

#include "core/base/text.h"
#include "views/theme/widgets.h"
#include "views/values/value_view.h"

namespace graphstep {
namespace {

enum ComparePane { reference_pane, replay_pane, difference_pane };

}  // namespace

TensorComparison::TensorComparison(Session& session)
    : session_(session),
      verdict_(paragraph()),
      worst_button_(new QPushButton("Worst Element")),
      use_inputs_(new QPushButton("Use Its Inputs")),
      values_(new ValueView(session, {"Reference", "Replay", "Difference"})) {
    verdict_->setObjectName("compare_verdict");
    verdict_->setMinimumHeight(2 * fontMetrics().lineSpacing() + 2);
    use_inputs_->setObjectName("use_reference_inputs");
    QHBoxLayout* top = row(nullptr, 0, 8);
    top->addWidget(verdict_, 1);
    top->addWidget(use_inputs_);
    top->addWidget(worst_button_);
    QVBoxLayout* layout = column(this, 8, 4);
    layout->addLayout(top);
    layout->addWidget(values_, 1);
    connect(&session.inspection(), &Inspection::values_changed, this, &TensorComparison::refresh);
    connect(&session.inspection(), &Inspection::held_changed, this, &TensorComparison::refresh);
    connect(&session, &Session::tolerance_changed, this, &TensorComparison::refresh);
    connect(&session, &Session::comparison_changed, this, &TensorComparison::refresh);
    connect(use_inputs_, &QPushButton::clicked, this,
            [this] { session_.make_run_the_reference(session_.comparison()->diff.right.index); });
    connect(worst_button_, &QPushButton::clicked, this, &TensorComparison::go_to_worst);
    connect(&session.inspection(), &Inspection::operands_changed, this, [this] { awaits_worst_ = false; });
    connect(&session.navigator(), &Navigator::arrived_at_mismatch, this, [this] {
        awaits_worst_ = !worst_;
        go_to_worst();
    });
}

void TensorComparison::showEvent(QShowEvent* /*event*/) {
    refresh();
}

void TensorComparison::go_to_worst() {
    if (worst_) {
        session_.inspection().set_element(*worst_);
    }
}

void TensorComparison::show_verdict(const QString& text, const char* role) {
    verdict_->setText(text);
    restyle(verdict_, "role", role);
    worst_button_->setEnabled(worst_.has_value());
}

void TensorComparison::refresh() {
    const Inspection& inspection = session_.inspection();
    // Hidden, it asks for nothing, so that stepping does not replay the reference too.
    const std::optional<ShownValues> mine = isVisible() ? inspection.values() : std::nullopt;
    const bool has_reference =
        inspection.held() || session_.playback().scenario().reference != ReferenceKind::none;
    const ComparisonPtr& ops = session_.comparison();
    const bool lacks_inputs =
        !has_reference && ops && ops->within_capture() && ops->diff.right.index > ops->diff.left.index;
    use_inputs_->setVisible(lacks_inputs);
    values_->set_title(reference_pane, inspection.held() ? "Held: " + inspection.held()->name : "Reference");
    values_->set_title(replay_pane, inspection.held() && mine ? inspection.tensor_name() : "Replay");
    const QString absence = has_reference && inspection.absence().isEmpty() ? "" : "Not compared";
    worst_.reset();
    values_->show_values(reference_pane, {}, absence);
    values_->show_values(difference_pane, {}, absence);
    values_->show_values(replay_pane, mine, inspection.absence().isEmpty() ? "" : "No values");
    show_verdict(lacks_inputs        ? "Not compared: " + qt(ops->other_name()) + " had other inputs."
                 : !has_reference    ? "Not compared: choose a reference in the bar above."
                 : absence.isEmpty() ? "Comparing…"
                                     : inspection.absence().section('\n', 0, 0),
                 "muted");
    if (mine && has_reference) {
        fetch(Side::reference, [this](const ShownValues& reference) {
            fetch(Side::difference, [this, reference](const ShownValues& difference) {
                show_agreement(reference, difference);
            });
        });
    }
}

void TensorComparison::fetch(Side side, const std::function<void(const ShownValues&)>& then) {
    const TensorQuery mine = session_.inspection().query();
    TensorQuery query = mine;
    query.side = side;
    if (const std::optional<Inspection::Held>& held = session_.inspection().held()) {
        query.held = held->tensor;
    }
    session_.playback().request(
        StatisticsRequest{query}, this, [this, mine, query, then](const auto& answer) {
            const std::optional<ShownValues>& shown = session_.inspection().values();
            const std::optional<Inspection::Held>& held = session_.inspection().held();
            if (!shown || shown->query != mine ||
                query.held != (held ? std::optional(held->tensor) : std::nullopt)) {
                return;
            }
            if (!answer.is_done()) {
                if (query.side == Side::reference) {
                    values_->show_values(reference_pane, {}, "Not compared");
                }
                values_->show_values(difference_pane, {}, "Not compared");
                show_verdict("Not compared: " + qt(answer.error) + ".", "warning");
                return;
            }
            // A held tensor has its own slice, and may even have another shape.
            ShownValues values{query, shown->slice, answer.result.statistics};
            if (held && query.side == Side::reference) {
                values.query = {held->tensor.replay, held->tensor.position, held->tensor.tensor,
                                held->tensor.slice,  Side::replay,          no_id,
                                query.axes};
                values.slice = parse_slice(held->tensor.slice,
                                           session_.document()->run().tensors[held->tensor.tensor].sizes);
                values.query.axes.resize(values.slice.size() == query.axes.size() ? query.axes.size() : 0);
            }
            values_->show_values(query.side == Side::reference ? reference_pane : difference_pane, values);
            then(values);
        });
}

void TensorComparison::show_agreement(const ShownValues& reference, const ShownValues& difference) {
    const TensorStatistics& figures = difference.statistics;
    const std::int64_t differing = figures.elements() - figures.zeros;
    if (differing == 0) {
        show_verdict(qt(figures.elements() == 0
                            ? "There are no elements to compare."
                            : fmt::format("Equal in {}.", count_text(figures.elements(), "element"))),
                     figures.elements() == 0 ? "muted" : "good");
        return;
    }
    worst_ = figures.worst;
    if (std::exchange(awaits_worst_, false)) {
        go_to_worst();
    }
    const double relative = figures.magnitude() / reference.statistics.magnitude();
    const std::int64_t not_finite = figures.nans + figures.infinities;
    const bool is_tolerated =
        not_finite == 0 &&
        relative <= session_.tolerance_for(session_.document()->run().tensors[difference.query.tensor].dtype);
    show_verdict(
        qt(fmt::format("{} of {} {}. The worst is {}, by {}{}. That is {} the tolerance.",
                       grouped_digits(differing), count_text(figures.elements(), "element"),
                       differing == 1 ? "differs" : "differ", index_text(difference.index_of(figures.worst)),
                       not_finite > 0 ? figures.worst_text : fmt::format("{:.3g}", figures.magnitude()),
                       not_finite == 0 && std::isfinite(relative)
                           ? fmt::format(", which is {:.2g} of the reference's largest magnitude", relative)
                           : "",
                       is_tolerated ? "within" : "beyond")),
        is_tolerated ? "" : "error");
}

}  // namespace graphstep
