#include "views/graph/graph_panel.h"

#include <QCheckBox>
#include <QComboBox>
#include <QLineEdit>
#include <QMenu>
#include <QToolButton>

#include "core/base/text.h"
#include "views/graph/graph_view.h"
#include "views/op_tree/node_text.h"
#include "views/theme/widgets.h"

namespace graphstep {

GraphPanel::GraphPanel(Session& session)
    : session_(session),
      view_(new GraphView(session)),
      search_(new QLineEdit),
      coloring_(new QComboBox),
      highlight_(new QComboBox),
      shapes_(new QCheckBox("Shapes")),
      legend_(paragraph("muted")) {
    search_->setObjectName("graph_search");
    search_->setPlaceholderText("Search");
    search_->setClearButtonEnabled(true);
    coloring_->setObjectName("graph_coloring");
    coloring_->addItems({"By stream", "By time", "By finding", "By error", "By pass"});
    coloring_->setToolTip("What the colours stand for. Errors are those of the Compare tab.");
    highlight_->setObjectName("graph_highlight");
    highlight_->addItems({"No highlight", "Critical path", "Ancestors", "Descendants"});
    shapes_->setChecked(true);
    legend_->setObjectName("graph_legend");
    legend_->setContentsMargins(6, 2, 6, 2);
    auto* levels = new QToolButton;
    levels->setText("Open");
    levels->setPopupMode(QToolButton::InstantPopup);
    levels->setMenu(new QMenu(levels));
    for (const auto& [text, depth] :
         {std::pair("&Nothing", 0), std::pair("&1 Level", 1), std::pair("&2 Levels", 2),
          std::pair("&3 Levels", 3), std::pair("&Everything", 1000)}) {
        levels->menu()->addAction(text, this, [this, depth] { view_->open_down_to(depth); });
    }
    QHBoxLayout* top = row(nullptr, 4, 6);
    top->addWidget(search_, 1);
    for (QWidget* control : std::initializer_list<QWidget*>{coloring_, highlight_, shapes_, levels}) {
        top->addWidget(control);
    }
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addLayout(top);
    layout->addWidget(view_, 1);
    layout->addWidget(legend_);

    for (QComboBox* choice : {coloring_, highlight_}) {
        connect(choice, &QComboBox::currentIndexChanged, this, &GraphPanel::apply_style);
    }
    connect(shapes_, &QCheckBox::toggled, this, &GraphPanel::apply_style);
    connect(&session, &Session::op_errors_changed, this, &GraphPanel::apply_style);
    connect(&session, &Session::document_changed, this,
            [this] { search_->text().isEmpty() ? search() : search_->clear(); });
    connect(search_, &QLineEdit::textChanged, this, &GraphPanel::search);
    connect(search_, &QLineEdit::returnPressed, this, &GraphPanel::go_to_next_match);
}

void GraphPanel::start_search() {
    search_->setFocus();
    search_->selectAll();
}

void GraphPanel::find(const QString& text) {
    search_->setText(text);
    go_to_next_match();
}

void GraphPanel::search() {
    matches_.clear();
    const std::string wanted = lowercase(search_->text().trimmed().toStdString());
    const DocumentPtr& document = session_.document();
    for (NodeId id = 1; document && !wanted.empty() && id < std::ssize(document->graph.outline.nodes); ++id) {
        if (node_matches(*document, document->graph.outline[id], wanted)) {
            matches_.push_back(id);
        }
    }
    apply_style();
}

void GraphPanel::go_to_next_match() {
    if (!matches_.empty()) {
        const auto next = std::ranges::upper_bound(matches_, view_->selected_box());
        view_->select_box(next == matches_.end() ? matches_.front() : *next);
    }
}

void GraphPanel::apply_style() {
    if (!session_.document()) {
        return;
    }
    const bool is_dump = session_.document()->dump != nullptr;
    coloring_->setHidden(is_dump);
    shapes_->setHidden(is_dump);
    highlight_->setItemText(static_cast<int>(Highlight::critical_path),
                            is_dump ? "Longest chain" : "Critical path");
    GraphStyle style{static_cast<Coloring>(coloring_->currentIndex()),
                     static_cast<Highlight>(highlight_->currentIndex()), shapes_->isChecked(),
                     session_.op_errors()};
    const Outline& outline = session_.document()->graph.outline;
    style.matches.resize(matches_.empty() ? 0 : outline.nodes.size());
    for (const NodeId match : matches_) {
        for (NodeId node = match; node != no_id && !style.matches[node]; node = outline[node].parent) {
            style.matches[node] = true;
        }
    }
    view_->set_style(std::move(style));
    legend_->setText(search_->text().trimmed().isEmpty()
                         ? view_->scene().legend()
                         : qt(count_text(std::ssize(matches_), "match", "matches") +
                              ", marked in yellow. Enter goes to the next."));
}

}  // namespace graphstep
