#include "views/memory/memory_panel.h"

#include <QHeaderView>
#include <QTreeWidget>

#include "core/base/text.h"
#include "core/report/stream_report.h"
#include "views/memory/memory_plot.h"
#include "views/theme/item_views.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr std::size_t most_listed_storages = 500;

}  // namespace

MemoryPanel::MemoryPanel(Session& session)
    : session_(session), peak_(paragraph("heading")), alive_(new QTreeWidget) {
    peak_->setObjectName("memory_peak");
    QLabel* method = paragraph("muted");
    method->setText(
        "Computed from the recorded sizes, for one stream that frees each tensor after its last use. "
        "Kernels' own workspace is not counted.");
    alive_->setObjectName("alive_at_peak");
    alive_->setRootIsDecorated(false);
    set_empty_hint(alive_, "The tensors that are alive at the peak are listed here. This run has none.");
    alive_->setUniformRowHeights(true);
    alive_->setHeaderLabels({"Alive at the peak", "Size", "Last used by"});
    alive_->header()->setStretchLastSection(false);
    alive_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    QVBoxLayout* layout = column(scrolling_content(this), 8, 6);
    layout->addWidget(peak_);
    layout->addWidget(method);
    layout->addWidget(new MemoryPlot(session), 1);
    layout->addWidget(alive_, 1);
    connect(&session, &Session::document_changed, this, &MemoryPanel::refresh);
    connect(alive_, &QTreeWidget::currentItemChanged, this, [this](const QTreeWidgetItem* item) {
        if (item != nullptr) {
            session_.select_op(item->data(0, Qt::UserRole).toInt());
        }
    });
}

void MemoryPanel::refresh() {
    const QSignalBlocker quiet(alive_);
    alive_->clear();
    if (!session_.document()) {
        return;
    }
    const Document& document = *session_.document();
    const std::vector<StorageId>& alive = document.memory.alive_at_peak;
    peak_->setText(
        qt("The peak is " + peak_text(memory_statistics(document.capture, document.memory)) + "."));
    for (const StorageId id : std::span(alive).first(std::min(alive.size(), most_listed_storages))) {
        const Storage& storage = document.run().storages[id];
        const OpId last = document.memory.last_use[id];
        auto* item = new QTreeWidgetItem(
            alive_, {qt(storage_text(document.symbols(), document.run(), id)), qt(bytes_text(storage.bytes)),
                     last == document.op_count() ? "the caller"
                     : last == no_id             ? "nothing"
                                                 : QString("op %1").arg(last)});
        item->setData(0, Qt::UserRole, storage.first_op);
    }
    if (alive.size() > most_listed_storages) {
        (new QTreeWidgetItem(alive_,
                             {QString("and %1 smaller ones").arg(alive.size() - most_listed_storages)}))
            ->setFlags({});
    }
}

}  // namespace graphstep
