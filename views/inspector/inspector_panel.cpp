#include "views/inspector/inspector_panel.h"

#include <spdlog/fmt/ranges.h>

#include <QGridLayout>
#include <QHeaderView>
#include <QLineEdit>
#include <QStackedWidget>
#include <QTableView>
#include <QTreeWidget>

#include <array>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr std::array figure_names{"min", "max", "mean", "std", "NaN", "Inf", "zero"};
constexpr int listed_operands = 5;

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

}  // namespace

InspectorPanel::InspectorPanel(Session& session)
    : session_(session),
      title_(paragraph("heading")),
      subtitle_(paragraph("muted")),
      operand_list_(new QTreeWidget),
      slice_(new QLineEdit),
      pages_(new QStackedWidget),
      message_(paragraph("muted")),
      cells_(new CellModel(session.engine(), this)) {
    title_->setObjectName("inspector_title");
    subtitle_->setAlignment(Qt::AlignTop);
    subtitle_->setFixedHeight(2 * fontMetrics().lineSpacing() + 2);
    operand_list_->setObjectName("operands");
    operand_list_->setColumnCount(3);
    operand_list_->setHeaderHidden(true);
    operand_list_->setRootIsDecorated(false);
    operand_list_->setUniformRowHeights(true);
    operand_list_->setTextElideMode(Qt::ElideLeft);
    operand_list_->setFixedHeight(listed_operands * (fontMetrics().height() + 5) + 2);
    slice_->setObjectName("slice");
    slice_->setPlaceholderText("Slice, as in NumPy: 0, :, 2:8");
    slice_->setClearButtonEnabled(true);
    message_->setObjectName("inspector_message");
    message_->setAlignment(Qt::AlignCenter);
    pages_->addWidget(message_);
    pages_->addWidget(build_values());

    QVBoxLayout* layout = column(this, 8, 6);
    for (QWidget* part : std::initializer_list<QWidget*>{title_, subtitle_, operand_list_, slice_}) {
        layout->addWidget(part);
    }
    layout->addWidget(pages_, 1);

    connect(&session, &Session::document_changed, this, &InspectorPanel::follow_selection);
    connect(&session, &Session::selection_changed, this, &InspectorPanel::follow_selection);
    connect(&session.engine(), &ReplayEngine::state_changed, this, &InspectorPanel::query_values);
    connect(operand_list_, &QTreeWidget::currentItemChanged, this, &InspectorPanel::query_values);
    connect(slice_, &QLineEdit::textChanged, this, &InspectorPanel::query_values);
}

QWidget* InspectorPanel::build_values() {
    auto* figures = new QGridLayout;
    figures->setVerticalSpacing(0);
    for (int index = 0; index < std::ssize(figure_names); ++index) {
        figures->addWidget(plain_label(figure_names[index], "muted"), 0, index);
        QLabel* figure = figures_.emplace_back(plain_label());
        figure->setObjectName(QString("figure_") + figure_names[index]);
        figure->setMinimumWidth(1);
        figures->addWidget(figure, 1, index);
        figures->setColumnStretch(index, index < 4 ? 5 : index < 6 ? 2 : 3);
    }
    grid_ = new QTableView;
    grid_->setObjectName("cells");
    grid_->setModel(cells_);
    grid_->setShowGrid(false);
    grid_->setWordWrap(false);
    grid_->setSelectionMode(QAbstractItemView::SingleSelection);
    grid_->horizontalHeader()->setDefaultSectionSize(fontMetrics().horizontalAdvance("-0.0008888") + 10);
    grid_->horizontalHeader()->setDefaultAlignment(Qt::AlignRight | Qt::AlignVCenter);
    grid_->verticalHeader()->setMinimumSectionSize(1);
    grid_->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 6);
    footer_ = paragraph("muted");
    connect(grid_->selectionModel(), &QItemSelectionModel::currentChanged, this,
            &InspectorPanel::show_current_cell);

    auto* page = new QWidget;
    QVBoxLayout* layout = column(page, 0, 6);
    layout->addLayout(figures);
    layout->addWidget(grid_, 1);
    layout->addWidget(footer_);
    return page;
}

void InspectorPanel::follow_selection() {
    const QSignalBlocker quiet(operand_list_);
    operand_list_->clear();
    operands_.clear();
    title_->clear();
    subtitle_->clear();
    if (session_.node() != no_id) {
        const Document& document = *session_.document();
        describe_selection();
        operands_ = operands_of(document, session_.node());
        for (const Operand& operand : operands_) {
            auto* item =
                new QTreeWidgetItem(operand_list_, {(operand.is_output ? "← " : "→ ") + qt(operand.role),
                                                    qt(tensor_text(document.run().tensors[operand.tensor])),
                                                    qt(document.run().storage_of(operand.tensor).name)});
            item->setForeground(2, colors::muted);
            item->setToolTip(2, tooltip(item->text(2)));
        }
        operand_list_->resizeColumnToContents(0);
        operand_list_->resizeColumnToContents(1);
        operand_list_->setCurrentItem(operand_list_->topLevelItem(0));
    }
    query_values();
}

void InspectorPanel::describe_selection() {
    const Document& document = *session_.document();
    const OutlineNode& node = document.outline[session_.node()];
    const std::string module = module_path(document.symbols(), document.run(), node.call);
    if (node.kind != OutlineNode::Kind::op) {
        title_->setText(qt(node.kind == OutlineNode::Kind::module && !module.empty() ? module : node.title));
        subtitle_->setText(qt(fmt::format("{}{}{} from op {}", node.detail, node.detail.empty() ? "" : ", ",
                                          count_text(node.end_op - node.first_op, "op"), node.first_op)));
        return;
    }
    const Op& op = document.run().ops[node.first_op];
    const std::string owner = module_path(document.symbols(), document.run(), op.call);
    title_->setText(
        qt(fmt::format("Op {}: {}{}{}", node.first_op, node.title, owner.empty() ? "" : " in " + owner,
                       op.finished ? "" : " (did not finish)")));
    subtitle_->setText(qt(settings_text(document, op)));
    subtitle_->setToolTip(tooltip(subtitle_->text()));
}

void InspectorPanel::query_values() {
    query_ = {};
    const int chosen = operand_list_->currentIndex().row();
    if (chosen < 0 || chosen >= std::ssize(operands_) || session_.node() == no_id) {
        show_message(session_.node() == no_id ? "" : "No tensor goes in or out here.");
        return;
    }
    const Operand& operand = operands_[chosen];
    const Run& run = session_.document()->run();
    if (operand.is_output && run.ops[operand.position - 1].kind == OpKind::allocation) {
        show_message("This memory has only been allocated. It has no values yet.");
        return;
    }
    const std::string text = slice_->text().toStdString();
    try {
        parse_slice(text, run.tensors[operand.tensor].sizes);
    } catch (const InputError& error) {
        show_message("In the slice, " + qt(error.what()) + ".", true);
        return;
    }
    query_ = {operand.position, operand.tensor, text};
    // What was shown belongs to another tensor, so it goes at once.
    cells_->clear();
    std::ranges::for_each(figures_, [](QLabel* figure) { figure->setText("…"); });
    footer_->setText("Replaying…");
    if (session_.engine().state() == ReplayEngine::State::starting) {
        show_message("Starting the engine…");
    }
    session_.engine().request("statistics", {{"query", query_}}, this,
                              [this, asked = query_](const Reply& reply) {
                                  if (asked == query_) {
                                      reply.status == Reply::Status::done
                                          ? show_statistics(reply.message.body)
                                          : show_message("There are no values: " + qt(reply.error) + ".");
                                  }
                              });
}

void InspectorPanel::show_statistics(const TensorStatistics& statistics) {
    const auto real = [](double value) {
        return std::isnan(value) ? QString("–") : QString::number(value, 'g', 4);
    };
    const std::array texts{real(statistics.minimum),
                           real(statistics.maximum),
                           real(statistics.mean),
                           real(statistics.deviation),
                           QString::number(statistics.nans),
                           QString::number(statistics.infinities),
                           QString::number(statistics.zeros)};
    for (std::size_t index = 0; index < texts.size(); ++index) {
        figures_[index]->setText(texts[index]);
    }
    restyle(figures_[4], "role", statistics.nans > 0 ? "error" : "");
    const Tensor& tensor = session_.document()->run().tensors[query_.tensor];
    // A nested tensor is shown padded, in a shape that only the engine knows.
    const bool has_shape = !tensor.sizes.empty() || statistics.sizes.empty();
    cells_->show(query_, parse_slice(query_.slice, has_shape ? tensor.sizes : statistics.sizes),
                 std::max(std::abs(statistics.minimum), std::abs(statistics.maximum)));
    pages_->setCurrentIndex(1);
    show_current_cell();
}

void InspectorPanel::show_message(const QString& message, bool is_error) {
    cells_->clear();
    restyle(message_, "role", is_error ? "error" : "muted");
    message_->setText(message);
    pages_->setCurrentIndex(0);
}

void InspectorPanel::show_current_cell() {
    if (const QModelIndex cell = grid_->currentIndex(); cell.isValid()) {
        footer_->setText(cell.data(Qt::ToolTipRole).toString());
    } else if (query_.tensor != no_id) {
        footer_->setText(qt(fmt::format(
            "Replayed {}; strides [{}]",
            query_.position == 0 ? "to the start" : fmt::format("through op {}", query_.position - 1),
            fmt::join(session_.document()->run().tensors[query_.tensor].strides, ", "))));
    }
}

}  // namespace graphstep
