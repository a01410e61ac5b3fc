#include "views/inspector/inspector_panel.h"

#include <spdlog/fmt/ranges.h>

#include <QLineEdit>
#include <QPushButton>
#include <QToolBar>
#include <QTreeWidget>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "core/trace/kernel_text.h"
#include "views/inspector/tensor_links.h"
#include "views/theme/elided.h"
#include "views/theme/flow_layout.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/values/figures.h"
#include "views/values/value_view.h"

namespace graphstep {
namespace {

constexpr int least_listed_operands = 3;
constexpr int most_listed_operands = 5;
constexpr int least_width_for_two_columns = 700;
constexpr int width_of_facts = 310;
constexpr int least_value_lines = 13;

/// The arguments that are no tensors, which the list of operands leaves out.
std::string settings_text(const Document& document, const Op& op) {
    std::vector<std::string> parts;
    for (std::size_t index = 0; index < op.arguments.size(); ++index) {
        bool holds_tensor = op.arguments[index].as<TensorRef>() != nullptr;
        for_each_tensor(op.arguments[index], [&](const TensorRef& /*tensor*/) { holds_tensor = true; });
        if (!holds_tensor && !op.arguments[index].is_none()) {
            parts.push_back(document.symbols().operators[op.operator_id].parameters[index] + "=" +
                            argument_text(document.run(), op.arguments[index]));
        }
    }
    for (const Argument& result : op.results) {
        if (result.as<TensorRef>() == nullptr && result.as<Argument::List>() == nullptr &&
            !result.is_none()) {
            parts.push_back("returned " + argument_text(document.run(), result));
        }
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

/// A title, and the line under it.
std::pair<std::string, std::string> headings_of(const Document& document, const OutlineNode& node) {
    if (node.kernel != no_id) {
        return {fmt::format("Node {}: {}", node.kernel, node.title),
                fmt::format("{}, {} of {} in {}", launch_text(document.capture.gpu.nodes[node.kernel]),
                            node.row + 1, document.outline[node.parent].children.size(),
                            op_text(document.symbols(), document.run(), node.first_op))};
    }
    if (node.kind != OutlineNode::Kind::op) {
        const std::string module = module_path(document.symbols(), document.run(), node.call);
        return {node.kind == OutlineNode::Kind::module && !module.empty() ? module : node.title.get(),
                fmt::format("{}{}{} from op {}", node.detail, node.detail.empty() ? "" : ", ",
                            count_text(node.end_op - node.first_op, "op"), node.first_op)};
    }
    const Op& op = document.run().ops[node.first_op];
    const std::string owner = module_path(document.symbols(), document.run(), op.call);
    return {fmt::format("Op {}: {}{}{}", node.first_op, node.title, owner.empty() ? "" : " in " + owner,
                        op.finished ? "" : " (did not finish)"),
            settings_text(document, op)};
}

}  // namespace

InspectorPanel::InspectorPanel(Session& session)
    : session_(session),
      report_frame_(new QFrame),
      report_(paragraph()),
      offer_(new QPushButton),
      title_(paragraph("heading")),
      subtitle_(new ElidedLabel("muted")),
      operand_list_(new QTreeWidget),
      slice_(new QLineEdit),
      slice_problem_(paragraph("error")),
      replay_position_(paragraph("muted")),
      retry_(new QPushButton("Try Again")),
      values_(new ValueView(session, {"Inspector"})),
      tools_(new QToolBar),
      facts_(new QWidget) {
    report_->setObjectName("stop_report");
    offer_->setObjectName("stop_offer");
    QVBoxLayout* report_parts = column(report_frame_, 6, 4);
    report_parts->addWidget(report_);
    report_parts->addWidget(offer_, 0, Qt::AlignLeft);
    report_frame_->hide();
    title_->setObjectName("inspector_title");
    operand_list_->setObjectName("operands");
    operand_list_->setColumnCount(3);
    operand_list_->setHeaderHidden(true);
    set_empty_hint(operand_list_, "The selected op's tensors are listed here.");
    operand_list_->setRootIsDecorated(false);
    operand_list_->setUniformRowHeights(true);
    operand_list_->setTextElideMode(Qt::ElideLeft);
    slice_->setObjectName("slice");
    slice_->setPlaceholderText("Slice, as in NumPy: 0, :, 2:8");
    slice_->setClearButtonEnabled(true);
    slice_problem_->setObjectName("slice_problem");
    replay_position_->setObjectName("inspector_moment");
    tools_->setProperty("role", "compact");
    QHBoxLayout* bottom = row(nullptr, 0, 6);
    bottom->addWidget(replay_position_, 1);
    bottom->addWidget(retry_);

    // On a low screen it scrolls, where it would make the window taller.
    values_->setMinimumHeight(least_value_lines * fontMetrics().height());
    QVBoxLayout* facts = column(facts_, 0, 4);
    for (QWidget* part :
         std::initializer_list<QWidget*>{report_frame_, title_, subtitle_, operand_list_,
                                         new TensorLinks(session), slice_, slice_problem_, build_figures()}) {
        facts->addWidget(part);
    }
    QVBoxLayout* shown = column(nullptr, 0, 4);
    shown->addWidget(values_, 1);
    shown->addLayout(bottom);
    shown->addWidget(tools_);
    halves_ = column(scrolling_content(this), 8, 4);
    halves_->addWidget(facts_);
    halves_->addLayout(shown, 1);

    Inspection& inspection = session.inspection();
    connect(&inspection, &Inspection::operands_changed, this, &InspectorPanel::follow_operands);
    connect(&inspection, &Inspection::query_changed, this, &InspectorPanel::follow_query);
    connect(&inspection, &Inspection::values_changed, this, &InspectorPanel::follow_values);
    connect(&session.navigator(), &Navigator::reported, this, &InspectorPanel::follow_report);
    connect(&session, &Session::document_changed, slice_, &QLineEdit::clear);
    connect(&inspection, &Inspection::slice_cleared, slice_, &QLineEdit::clear);
    connect(operand_list_, &QTreeWidget::currentItemChanged, this,
            [this, &inspection] { inspection.choose(operand_list_->currentIndex().row()); });
    connect(slice_, &QLineEdit::textChanged, &inspection, &Inspection::set_slice);
    connect(slice_, &QLineEdit::returnPressed, values_, &ValueView::focus_values);
    connect(offer_, &QPushButton::clicked, this, [&session] {
        // It replaces the report that holds it.
        const std::function<void()> accept = session.navigator().report().accept;
        accept ? accept() : void();
    });
    connect(retry_, &QPushButton::clicked, &inspection, &Inspection::refresh);
}

QWidget* InspectorPanel::build_figures() {
    auto* figures = new QWidget;
    auto* flow = new FlowLayout(figures, 12);
    for (const char* name : figure_names) {
        auto* both = new QWidget;
        QLabel* figure = figures_.emplace_back(plain_label());
        figure->setObjectName(QString("figure_") + name);
        QVBoxLayout* parts = column(both, 0, 0);
        parts->addWidget(plain_label(name, "muted"));
        parts->addWidget(figure);
        flow->addWidget(both);
    }
    return figures;
}

// With room, the values get the whole height, beside the rest.
void InspectorPanel::resizeEvent(QResizeEvent* /*event*/) {
    const bool is_wide = width() >= least_width_for_two_columns;
    halves_->setDirection(is_wide ? QBoxLayout::LeftToRight : QBoxLayout::TopToBottom);
    halves_->setSpacing(is_wide ? 12 : 4);
    halves_->setAlignment(facts_, is_wide ? Qt::AlignTop : Qt::Alignment());
    facts_->setMinimumWidth(is_wide ? width_of_facts : 0);
    facts_->setMaximumWidth(is_wide ? width_of_facts : QWIDGETSIZE_MAX);
}

void InspectorPanel::focus_slice() {
    slice_->setFocus();
    slice_->selectAll();
}

void InspectorPanel::follow_report() {
    const Navigator::Report& report = session_.navigator().report();
    report_->setText(report.text);
    offer_->setText(report.offer);
    offer_->setVisible(!report.offer.isEmpty());
    restyle(report_frame_, "tone", report.tone);
    report_frame_->setVisible(!report.text.isEmpty());
}

void InspectorPanel::follow_operands() {
    const QSignalBlocker quiet(operand_list_);
    operand_list_->clear();
    title_->clear();
    subtitle_->clear();
    if (session_.node() == no_id) {
        return;
    }
    const Document& document = *session_.document();
    const auto [title, subtitle] = headings_of(document, document.outline[session_.node()]);
    title_->setText(qt(title));
    subtitle_->setText(qt(subtitle));
    const int listed = std::clamp(static_cast<int>(session_.inspection().operands().size()),
                                  least_listed_operands, most_listed_operands);
    operand_list_->setFixedHeight(listed * (fontMetrics().height() + 5) + 2);
    for (const Operand& operand : session_.inspection().operands()) {
        auto* item = new QTreeWidgetItem(operand_list_,
                                         {(operand.is_output ? "← " : "→ ") + qt(operand.role),
                                          qt(tensor_text(document.run().tensors[operand.tensor])),
                                          qt(document.variables->name_of(operand.tensor, session_.op()))});
        set_text_color(item, 2, &Colors::muted);
        item->setToolTip(2, tooltip(item->text(2)));
    }
    operand_list_->resizeColumnToContents(0);
    operand_list_->resizeColumnToContents(1);
}

void InspectorPanel::follow_query() {
    const Inspection& inspection = session_.inspection();
    const QSignalBlocker quiet(operand_list_);
    operand_list_->setCurrentItem(operand_list_->topLevelItem(inspection.chosen()));
    slice_problem_->setText(sentence(inspection.slice_problem()) + " The whole tensor is shown.");
    slice_problem_->setVisible(!inspection.slice_problem().isEmpty());
}

void InspectorPanel::follow_values() {
    const Inspection& inspection = session_.inspection();
    const std::optional<ShownValues>& values = inspection.values();
    const bool awaited = !values && inspection.absence().isEmpty();
    const bool starting = session_.engine().state() == ReplayEngine::State::starting;
    const auto texts = figure_texts(values ? values->statistics : TensorStatistics());
    for (std::size_t index = 0; index < texts.size(); ++index) {
        figures_[index]->setText(values ? texts[index] : awaited ? "…" : "–");
    }
    restyle(figures_[nan_figure], "role", values && values->statistics.nans > 0 ? "error" : "");
    values_->show_values(0, values, awaited && starting ? "Starting the engine…" : inspection.absence());
    retry_->setVisible(inspection.absence().startsWith("Not computed") && !session_.playback().failure());

    const bool edited = values && session_.playback().is_edited_by(values->query.replay_position());
    restyle(replay_position_, "role", edited ? "what_if" : "muted");
    if (!values) {
        replay_position_->setText(awaited ? "Replaying…" : "");
        return;
    }
    const Operand& operand = *inspection.operand();
    const bool is_made_up = session_.document()->imitated.holds(
        session_.document()->run().tensors[operand.tensor].storage, operand.position);
    if (const OutlineNode& node = session_.document()->outline[session_.node()]; node.kernel != no_id) {
        const bool is_last = node.row + 1 == std::ssize(session_.document()->outline[node.parent].children);
        restyle(replay_position_, "role",
                !values->warning.isEmpty() ? "error"
                : edited || is_made_up     ? "what_if"
                                           : "muted");
        replay_position_->setText(
            (qt(operand.is_output ? fmt::format("In the CUDA graph, after node {}{}. ", node.kernel,
                                                is_last ? "" : "; the op has not finished")
                                  : fmt::format("In the CUDA graph, before op {}. ", node.first_op)) +
             (edited ? "They follow a what-if. " : "") +
             (is_made_up ? "They are made up, from imitated ranks. " : "") + values->warning)
                .trimmed());
        return;
    }
    restyle(replay_position_, "role", edited || is_made_up ? "what_if" : "muted");
    replay_position_->setText(qt(fmt::format(
        "{} {} op {}{}{}",
        edited       ? "What-if values, not the model's:"
        : is_made_up ? "Made-up values, from imitated ranks:"
                     : "Replayed values",
        operand.is_output ? "after" : "before", operand.position - (operand.is_output ? 1 : 0),
        session_.playback().scenario().replays > 1 ? fmt::format(" of replay {}", values->query.replay + 1)
                                                   : "",
        operand.is_scratch ? "; the op may leave this unfilled" : "")));
}

}  // namespace graphstep
