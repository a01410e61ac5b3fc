#include "views/history/history_panel.h"

#include <QHeaderView>
#include <QTreeWidget>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

enum HistoryColumn { writer_column, before_column, after_column, through_column, line_column };

}  // namespace

HistoryPanel::HistoryPanel(Session& session)
    : session_(session), title_(paragraph()), list_(new QTreeWidget) {
    title_->setObjectName("history_title");
    list_->setObjectName("history");
    list_->setRootIsDecorated(false);
    set_empty_hint(list_,
                   "Every op that wrote one element is listed here. Mark an element in the inspector, then "
                   "use {history}.");
    list_->setUniformRowHeights(true);
    list_->setHeaderLabels({"Written by", "Before", "After", "Through", "Line"});
    list_->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    QVBoxLayout* layout = column(this, 4, 4);
    layout->addWidget(title_);
    layout->addWidget(list_, 1);
    connect(&session, &Session::document_changed, this, [this] { query_ = {}; });
    connect(&session.playback(), &Playback::scenario_changed, this, &HistoryPanel::fetch);
    connect(list_, &QTreeWidget::currentItemChanged, this, [this] { go_to(list_->currentIndex().row()); });
    connect(list_, &QTreeWidget::itemActivated, this, [this] { go_to(list_->currentIndex().row()); });
}

void HistoryPanel::follow_inspected_element() {
    const Inspection& inspection = session_.inspection();
    query_ = inspection.op_query();
    index_ = *inspection.element_index();
    element_name_ = qt(fmt::format("{} of {}, {}", index_text(index_), inspection.operand()->role,
                                   tensor_label(session_.document()->run(), query_.tensor)));
    list_->setFocus();
    fetch();
}

void HistoryPanel::fetch() {
    history_ = {};
    list_->clear();
    title_->setHidden(query_.tensor == no_id);
    if (query_.tensor == no_id) {
        title_->clear();
        return;
    }
    title_->setText("Following " + element_name_ + "…");
    query_.replay = std::min(query_.replay, session_.playback().scenario().replays - 1);
    session_.playback().request(
        HistoryRequest{query_, index_}, this, [this, query = query_, index = index_](const auto& answer) {
            if (query != query_ || index != index_) {
                return;
            }
            if (!answer.is_done()) {
                title_->setText("The history was not computed: " + qt(answer.error) + ".");
                return;
            }
            history_ = answer.result;
            show_history();
        });
}

void HistoryPanel::show_history() {
    const Document& document = *session_.document();
    const QSignalBlocker quiet(list_);
    list_->clear();
    for (const ElementWrite& write : history_.writes) {
        const Frame* place =
            write.is_edit ? nullptr : RunRef{&document.capture, document.capture.main_run}.place(write.op);
        const std::string replay = session_.playback().scenario().replays > 1
                                       ? replay_name(session_.playback().scenario(), write.replay) + ", "
                                       : "";
        auto* item = new QTreeWidgetItem(
            list_, {qt(replay +
                       (write.is_edit ? "a what-if" : op_text(document.symbols(), document.run(), write.op))),
                    write.before.empty() ? "unfilled" : qt(write.before),
                    write.passed_over ? "passed over" : qt(write.after),
                    qt(index_text(write.index) + " of " + tensor_text(document.run().tensors[write.view])),
                    place == nullptr ? QString() : qt(place->short_location())});
        for (int column = 0; column < list_->columnCount(); ++column) {
            set_text_color(item, column,
                           write.is_edit       ? &Colors::warning
                           : write.passed_over ? &Colors::faint
                                               : &Colors::ink);
        }
        // The write that gave the value which was being looked at.
        if (ReplayPosition{write.replay, write.op} < query_.replay_position()) {
            list_->setCurrentItem(item);
        }
    }
    const auto writes = std::ranges::count(history_.writes, false, &ElementWrite::passed_over);
    title_->setText(
        element_name_ +
        qt(fmt::format(
            ": {}{}.{}", history_.initial.empty() ? "" : "began as " + history_.initial + "; ",
            count_text(writes, "write"),
            history_.interruption.empty() ? "" : " Later ones were not computed: " + history_.interruption)));
}

void HistoryPanel::go_to(int row) {
    if (row < 0 || row >= std::ssize(history_.writes)) {
        return;
    }
    const ElementWrite write = history_.writes[row];
    session_.playback().set_replay(write.replay);
    // A what-if on an operand is seen going into the next op.
    const ChunkedVector<Op>& ops = session_.document()->run().ops;
    const bool at_input =
        write.is_edit &&
        (write.op == no_id || (write.op + 1 < std::ssize(ops) &&
                               std::ranges::count(tensor_ids(ops[write.op + 1].arguments), write.view) > 0));
    session_.navigator().go_to_tensor(write.op + (at_input ? 1 : 0), write.view, !at_input);
    if (session_.inspection().query().tensor == write.view) {
        session_.inspection().set_element_index(write.index);
    }
}

}  // namespace graphstep
