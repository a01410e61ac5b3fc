#include "views/memory/memory_panel.h"

#include <QHeaderView>
#include <QMouseEvent>
#include <QPainter>
#include <QTreeWidget>

#include <ranges>

#include "core/base/text.h"
#include "core/io/stream_report.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr std::size_t most_listed_storages = 500;

/// A click selects the op at that time.
class MemoryPlot : public QWidget {
public:
    explicit MemoryPlot(Session& session) : session_(session) {
        setMinimumHeight(110);
        connect(&session, &Session::selection_changed, this, qOverload<>(&QWidget::update));
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.fillRect(rect(), colors::paper);
        if (session_.node() == no_id) {
            return;
        }
        const MemoryProfile& memory = session_.document()->memory;
        const QRect box = plot();
        const auto height_of = [&](std::int64_t bytes) {
            return box.height() * static_cast<double>(bytes) /
                   static_cast<double>(std::max<std::int64_t>(memory.peak_bytes(), 1));
        };
        for (int x = box.left(); x <= box.right(); ++x) {
            const auto ops = std::span(memory.live_bytes).subspan(op_at(x), op_at(x + 1) - op_at(x) + 1);
            for (const auto& [bytes, colour] : {std::pair(std::ranges::max(ops), tint(colors::forward, 0.7)),
                                                std::pair(memory.resident_bytes, colors::rule)}) {
                painter.fillRect(QRectF(x, box.bottom() - height_of(bytes), 1, height_of(bytes)), colour);
            }
        }
        painter.fillRect(QRectF(x_of(memory.peak_op), box.top(), 1.5, box.height()), colors::error);
        painter.fillRect(QRectF(x_of(session_.op()), box.top(), 1.5, box.height()), colors::ink);
        painter.setPen(colors::muted);
        const QRect scale(0, box.top() - 8, box.left() - 6, box.height() + 16);
        painter.drawText(scale, Qt::AlignRight | Qt::AlignTop, qt(bytes_text(memory.peak_bytes())));
        painter.drawText(scale, Qt::AlignRight | Qt::AlignBottom, "0");
        const QRect axis(box.left(), box.bottom() + 2, box.width(), 20);
        painter.drawText(axis, Qt::AlignRight, qt(duration_text(total_ns()) + " of work"));
        painter.drawText(axis, Qt::AlignLeft,
                         qt(fmt::format("{} at op {}; grey is inputs and state",
                                        bytes_text(memory.live_bytes[session_.op()]), session_.op())));
    }

    void mousePressEvent(QMouseEvent* event) override {
        if (session_.node() != no_id) {
            session_.select_op(op_at(event->pos().x()));
        }
    }

private:
    QRect plot() const { return rect().adjusted(64, 12, -10, -24); }
    double total_ns() const {
        return static_cast<double>(std::max<std::int64_t>(session_.tasks()->work_before.back(), 1));
    }

    double x_of(OpId op) const {
        const TaskView& tasks = *session_.tasks();
        return plot().left() +
               plot().width() * static_cast<double>(tasks.work_before[tasks.tasks_before[op]]) / total_ns();
    }

    OpId op_at(int x) const {
        const auto ops = std::views::iota(0, session_.document()->op_count());
        const auto after =
            std::ranges::upper_bound(ops, static_cast<double>(x), {}, [&](OpId op) { return x_of(op); });
        return std::max(static_cast<OpId>(after - ops.begin()) - 1, 0);
    }

    Session& session_;
};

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
    alive_->setUniformRowHeights(true);
    alive_->setHeaderLabels({"Alive at the peak", "Size", "Last used by"});
    alive_->header()->setStretchLastSection(false);
    alive_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    QVBoxLayout* layout = column(this, 8, 6);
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
    peak_->setText(qt("The peak is " + peak_text(document.capture, document.memory) + "."));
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
