#include "views/memory/memory_plot.h"

#include <QMouseEvent>
#include <QPainter>

#include <ranges>

#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

MemoryPlot::MemoryPlot(Session& session) : session_(session) {
    setObjectName("memory_plot");
    setMinimumHeight(110);
    setFocusPolicy(Qt::StrongFocus);
    auto* keys = new ViewKeys(this, "Memory plot");
    keys->add({Qt::Key_Left}, "Select the previous op", [&session] { session.select_op(session.op() - 1); });
    keys->add({Qt::Key_Right}, "Select the next op", [&session] { session.select_op(session.op() + 1); });
    keys->add({Qt::Key_P}, "Select the op at the peak", [&session] {
        session.select_op(session.document() ? session.document()->memory.peak_op : no_id);
    });
    connect(&session, &Session::selection_changed, this, qOverload<>(&QWidget::update));
}

void MemoryPlot::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors().paper);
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
        for (const auto& [bytes, colour] : {std::pair(std::ranges::max(ops), tint(colors().forward, 0.7)),
                                            std::pair(memory.resident_bytes, colors().rule)}) {
            painter.fillRect(QRectF(x, box.bottom() - height_of(bytes), 1, height_of(bytes)), colour);
        }
    }
    painter.fillRect(QRectF(x_of(memory.peak_op), box.top(), 1.5, box.height()), colors().error);
    painter.fillRect(QRectF(x_of(session_.op()), box.top(), 1.5, box.height()), colors().ink);
    painter.setPen(colors().muted);
    const QRect scale(0, box.top() - 8, box.left() - 6, box.height() + 16);
    painter.drawText(scale, Qt::AlignRight | Qt::AlignTop, qt(bytes_text(memory.peak_bytes())));
    painter.drawText(scale, Qt::AlignRight | Qt::AlignBottom, "0");
    const QRect axis(box.left(), box.bottom() + 2, box.width(), 20);
    painter.drawText(axis, Qt::AlignRight, qt(duration_text(total_ns()) + " of work"));
    painter.drawText(axis, Qt::AlignLeft,
                     qt(fmt::format("{} at op {}; grey is inputs and state",
                                    bytes_text(memory.live_bytes[session_.op()]), session_.op())));
}

void MemoryPlot::mousePressEvent(QMouseEvent* event) {
    if (session_.node() != no_id) {
        session_.select_op(op_at(event->pos().x()));
    }
}

double MemoryPlot::total_ns() const {
    return static_cast<double>(std::max<std::int64_t>(session_.tasks()->work_before.back(), 1));
}

double MemoryPlot::x_of(OpId op) const {
    const TaskView& tasks = *session_.tasks();
    return plot().left() +
           plot().width() * static_cast<double>(tasks.work_before[tasks.tasks_before[op]]) / total_ns();
}

OpId MemoryPlot::op_at(int x) const {
    const auto ops = std::views::iota(0, session_.document()->op_count());
    const auto after =
        std::ranges::upper_bound(ops, static_cast<double>(x), {}, [&](OpId op) { return x_of(op); });
    return std::max(static_cast<OpId>(after - ops.begin()) - 1, 0);
}

}  // namespace graphstep
