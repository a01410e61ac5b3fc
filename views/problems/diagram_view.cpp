#include "views/problems/diagram_view.h"

#include <QPainter>
#include <QPainterPath>

#include "core/base/sort_unique.h"
#include "core/base/text.h"
#include "views/theme/elided.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double diagram_margin = 10;
constexpr double axis_names_width = 120;

std::string access_title(const MemoryAccess& access) {
    return fmt::format("{} {}", access.op, access.writes ? "writes" : "reads");
}

std::string place_name(const Frame& place) {
    return place.file.empty() ? "no line" : place.short_location();
}

std::string owner_life(const MemoryOwner& owner) {
    return owner.freed < 0 ? "not freed" : "freed at " + place_name(owner.freed_at);
}

/// Gives distinct values equal room, so that a few bytes show beside a gigabyte.
class OrdinalAxis {
public:
    OrdinalAxis(std::vector<std::int64_t> values, double first, double last)
        : values_(std::move(values)), first_(first), last_(last) {
        sort_unique(values_);
    }
    double at(std::int64_t value) const {
        const auto place =
            std::min(std::ranges::lower_bound(values_, value) - values_.begin(), std::ssize(values_) - 1);
        return first_ + (last_ - first_) * static_cast<double>(place) /
                            static_cast<double>(std::max<std::ptrdiff_t>(std::ssize(values_) - 1, 1));
    }
    const std::vector<std::int64_t>& values() const { return values_; }

private:
    std::vector<std::int64_t> values_;
    double first_;
    double last_;
};

/// A forged report may hold any numbers.
std::int64_t end_of(const auto& range) {
    std::int64_t end = 0;
    return __builtin_add_overflow(range.address, range.bytes, &end) ? range.address : end;
}

void draw_lines(QPainter& painter, const QRectF& box, int alignment,
                std::initializer_list<std::string> lines) {
    QStringList fitted;
    for (const std::string& line : lines) {
        fitted.append(
            elided(painter.fontMetrics(), qt_line(line), Qt::ElideMiddle, static_cast<int>(box.width())));
    }
    fitted.resize(std::clamp<qsizetype>(static_cast<qsizetype>(box.height()) / painter.fontMetrics().height(),
                                        0, fitted.size()));
    painter.drawText(box, alignment, fitted.join('\n'));
}

}  // namespace

DiagramView::DiagramView() {
    setObjectName("finding_diagram");
    setAccessibleName("The finding, drawn");
}

void DiagramView::set_finding(const Finding* finding) {
    diagram_ = finding != nullptr ? finding->diagram.value_or(FindingDiagram()) : FindingDiagram();
    const double line = fontMetrics().height();
    const double map_height =
        diagram_.owners.empty() ? 0 : 9 * line + (line + 2) * static_cast<double>(diagram_.accesses.size());
    setMinimumHeight(static_cast<int>(race_height() + map_height + 2 * diagram_margin));
    setAccessibleDescription(description());
    setToolTip(tooltip(description()));
    update();
}

QString DiagramView::description() const {
    QStringList lines;
    for (const MemoryOwner& owner : diagram_.owners) {
        lines.append(
            qt_line(fmt::format("{} owns {}; {}", owner.name, bytes_text(owner.bytes), owner_life(owner))));
    }
    for (const MemoryAccess& access : diagram_.accesses) {
        lines.append(qt_line(
            fmt::format("{} on {} at {}", access_title(access), access.stream, place_name(access.place))));
    }
    return lines.join('\n') + (diagram_.lacks_wait ? "\nNothing makes the last wait for the first." : "");
}

double DiagramView::race_height() const {
    return diagram_.lacks_wait ? 8.0 * fontMetrics().height() : 0;
}

void DiagramView::paint_race(QPainter& painter, const QRectF& room) const {
    const double line = fontMetrics().height();
    const double lanes_left = room.left() + axis_names_width;
    const double box_width = std::min((room.right() - lanes_left) * 0.44, 260.0);
    std::array<QRectF, 2> boxes;
    for (int side = 0; side < 2; ++side) {
        const MemoryAccess& access = side == 0 ? diagram_.accesses.front() : diagram_.accesses.back();
        const QRectF lane(room.left(), room.top() + side * 4.6 * line, room.width(), 2.8 * line);
        painter.fillRect(lane.adjusted(axis_names_width, 0, 0, 0), colors().canvas);
        painter.setPen(colors().muted);
        painter.drawText(QRectF(lane.topLeft(), QSizeF(axis_names_width - 6, lane.height())),
                         Qt::AlignVCenter | Qt::TextWordWrap, qt_line(access.stream));
        QRectF& box = boxes.at(side);
        box = QRectF(lanes_left + 6 + side * box_width * 1.2, lane.top() + 3, box_width, lane.height() - 6);
        const QColor color = access.writes ? colors().error : colors().forward;
        painter.setPen(color);
        painter.setBrush(tint(color, 0.2));
        painter.drawRoundedRect(box, 3, 3);
        painter.setPen(colors().ink);
        draw_lines(painter, box.adjusted(4, 0, -4, 0), Qt::AlignCenter,
                   {access_title(access),
                    (access.bytes > 0 ? bytes_text(access.bytes) + " at " : "") + place_name(access.place)});
    }
    const QPointF from(boxes[0].right(), boxes[0].center().y());
    const QPointF to(boxes[1].left(), boxes[1].center().y());
    const double bend = (from.x() + to.x()) / 2 - 2;
    painter.setPen(QPen(colors().error, 2, Qt::DashLine));
    painter.drawPolyline(QPolygonF({from, {bend, from.y()}, {bend, to.y()}, to}));
    painter.setPen(colors().error);
    painter.setBrush(colors().error);
    painter.drawPolygon(QPolygonF({to, to + QPointF(-8, -5), to + QPointF(-8, 5)}));
    draw_lines(painter, QRectF(QPointF(bend + 8, boxes[0].bottom()), QPointF(room.right(), boxes[1].top())),
               Qt::AlignVCenter, {"this wait is missing"});
}

void DiagramView::paint_map(QPainter& painter, const QRectF& room) const {
    const double line = fontMetrics().height();
    const QRectF map = room.adjusted(axis_names_width, line + 4, 0,
                                     -(line + 2) * static_cast<double>(diagram_.accesses.size()) - 4);
    std::vector<std::int64_t> times{INT64_MAX};
    std::vector<std::int64_t> addresses;
    for (const MemoryOwner& owner : diagram_.owners) {
        times.insert(times.end(), {owner.allocated, owner.freed < 0 ? INT64_MAX : owner.freed});
        addresses.insert(addresses.end(), {owner.address, end_of(owner)});
    }
    std::ranges::transform(diagram_.accesses, std::back_inserter(times), &MemoryAccess::time);
    const OrdinalAxis x(times, map.left(), map.right());
    const OrdinalAxis y(addresses, map.top(), map.bottom());
    painter.fillRect(map, colors().canvas);
    painter.setPen(colors().muted);
    draw_lines(painter, QRectF(map.left(), room.top(), map.width(), line), Qt::AlignLeft,
               {"Who owns these bytes, in order of time →"});
    for (const std::int64_t address : y.values()) {
        painter.drawText(
            QRectF(room.left(), std::clamp(y.at(address) - line / 2, map.top(), map.bottom() - line),
                   axis_names_width - 6, line),
            Qt::AlignRight,
            address == y.values().front()
                ? QString("0x%1").arg(address, 0, 16)
                : "+ " + qt(bytes_text(static_cast<std::int64_t>(static_cast<std::uint64_t>(address) -
                                                                 y.values().front()))));
    }
    for (int number = 0; const MemoryOwner& owner : diagram_.owners) {
        const QRectF box(QPointF(x.at(owner.allocated), y.at(owner.address)),
                         QPointF(x.at(owner.freed < 0 ? INT64_MAX : owner.freed), y.at(end_of(owner))));
        painter.setPen(stream_color(number));
        painter.setBrush(tint(stream_color(number++), 0.22));
        painter.drawRect(box.adjusted(1, 1, -1, -1));
        painter.setPen(colors().ink);
        painter.drawText(box.adjusted(5, 3, -3, -2), Qt::AlignTop | Qt::TextWordWrap,
                         qt_line(owner.name) + "\n" + qt_line(owner_life(owner)));
    }
    for (int row = 0; const MemoryAccess& access : diagram_.accesses) {
        const double at = x.at(access.time);
        const double top = map.bottom() + 4 + row++ * (line + 2);
        const QColor color = access.writes ? colors().error : colors().forward;
        // It begins below the owners' names.
        const double begin = std::min(y.at(access.address) + 2.3 * line, y.at(end_of(access)) - 6);
        painter.fillRect(QRectF(QPointF(at - 2, begin), QPointF(at + 2, y.at(end_of(access)))), color);
        painter.setPen(QPen(color, 1, Qt::DotLine));
        painter.drawLine(QPointF(at, y.at(end_of(access))), QPointF(at, top + line));
        const bool goes_left = at > room.center().x();
        const QRectF words = goes_left ? QRectF(room.left(), top, at - room.left() - 5, line)
                                       : QRectF(at + 5, top, room.right() - at - 5, line);
        painter.setPen(color);
        draw_lines(painter, words, goes_left ? Qt::AlignRight : Qt::AlignLeft,
                   {access_title(access) + " at " + place_name(access.place)});
    }
}

void DiagramView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors().paper);
    painter.setRenderHint(QPainter::Antialiasing);
    const QRectF room =
        QRectF(rect()).adjusted(diagram_margin, diagram_margin, -diagram_margin, -diagram_margin);
    if (diagram_.lacks_wait && !is_empty()) {
        paint_race(painter, room);
    }
    if (!diagram_.owners.empty() && !is_empty()) {
        paint_map(painter, room.adjusted(0, race_height(), 0, 0));
    }
}

}  // namespace graphstep
