#include "views/graph/dump_page.h"

#include <spdlog/fmt/fmt.h>

#include <QSplitter>

#include "core/base/text.h"
#include "core/export/trace_report.h"
#include "views/focus/panel_cycle.h"
#include "views/graph/graph_panel.h"
#include "views/table/table_panel.h"
#include "views/theme/widgets.h"

namespace graphstep {

DumpPage::DumpPage() : graph_(new GraphPanel(session_)), node_(new TablePanel("dump_node")) {
    auto* names = new TablePanel("dump_names");
    auto* side = new QSplitter(Qt::Vertical);
    side->addWidget(node_);
    side->addWidget(names);
    side->setSizes({350, 650});
    auto* splitter = new QSplitter;
    splitter->addWidget(graph_);
    splitter->addWidget(side);
    splitter->setSizes({680, 320});
    column(this, 0, 0)->addWidget(splitter);
    std::ranges::for_each(std::initializer_list<QWidget*>{graph_, node_, names}, mark_as_panel);
    connect(&session_, &Session::selection_changed, this, &DumpPage::describe_selection);
    connect(names, &TablePanel::row_chosen, graph_, &GraphPanel::find);
    connect(&session_, &Session::document_changed, this, [this, names] {
        Table table = session_.document() ? dump_table(session_.document()->dump->dump) : Table();
        if (session_.document()) {
            table.notes.push_back(
                fmt::format("A dump has no times and no streams. At most {} can run at once.",
                            count_text(session_.tasks()->analysis.assignment.concurrency, "node")));
        }
        names->show_table(std::move(table));
    });
}

// The panels refer to the session, so they go first.
DumpPage::~DumpPage() {
    delete graph_;
}

void DumpPage::describe_selection() {
    const DumpCapture& source = *session_.document()->dump;
    const OutlineNode& selected = session_.document()->outline[session_.node()];
    if (selected.kind != OutlineNode::Kind::op) {
        return node_->show_table({selected.title,
                                  {fmt::format("{} {}", count_text(selected.tasks, "node"),
                                               selected.detail.empty() ? "" : "in a " + selected.detail)}});
    }
    const GraphDump::Node& node = source.node_of(selected.first_op);
    Table table{
        node.title(), {node.cuda.kind == CudaNodeKind::kernel ? node.cuda.name : ""}, {{"Field"}, {"Value"}}};
    const auto add = [&](const char* field, const std::string& value) {
        if (!value.empty()) {
            table.rows.push_back({{{field}, {value}}, value});
        }
    };
    add("Node", node.id);
    add("Kind", std::string(name_of(node.cuda.kind)));
    add(node.cuda.kind == CudaNodeKind::kernel ? "Launch" : "Size", node.size_text());
    for (const int need : node.cuda.needs) {
        add("After", fmt::format("{} ({})", source.dump.nodes[need].title(), source.dump.nodes[need].id));
    }
    node_->show_table(std::move(table));
}

}  // namespace graphstep
