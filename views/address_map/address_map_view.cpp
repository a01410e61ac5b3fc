#include "views/address_map/address_map_view.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>

#include "core/base/text.h"
#include "core/export/memory_report.h"
#include "views/keys/view_keys.h"
#include "views/theme/elided.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double total_height = 64;
constexpr double fewest_shown_events = 4;
constexpr double fewest_shown_bytes = 512;

}  // namespace

AddressMapView::AddressMapView() {
    setObjectName("address_map");
    setAccessibleName("Addresses over time");
    setFocusPolicy(Qt::StrongFocus);
    setMinimumHeight(200);
    on_theme_change(this, [this] { redraw(); });
    const auto middle = [this] {
        return selected_ == no_id ? map_area().center() : (box_of(*selected_block()) & map_area()).center();
    };
    auto* keys = new ViewKeys(this, "Map of addresses");
    keys->add({Qt::Key_Plus, Qt::Key_Equal}, "Zoom in",
              [this, middle] { zoom(2, middle(), Qt::Horizontal | Qt::Vertical); });
    keys->add({Qt::Key_Minus}, "Zoom out",
              [this, middle] { zoom(0.5, middle(), Qt::Horizontal | Qt::Vertical); });
    keys->add({Qt::Key_Space}, "Fit everything", [this] { fit(); });
    keys->add({Qt::Key_Period}, "Select the next block", [this] { step_block(1); });
    keys->add({Qt::Key_Comma}, "Select the previous block", [this] { step_block(-1); });
    keys->add({Qt::Key_P}, "Go to the peak", [this] { select(no_id, peak_of(*device_).first); });
    keys->add_arrows("Pan", [this](int right, int down) {
        across_.pan(60.0 * right);
        down_.pan(60.0 * down);
        redraw();
    });
}

void AddressMapView::show_device(std::shared_ptr<const MemoryMap> map, int device) {
    static const MemoryMap::Device no_device;
    map_ = map ? std::move(map) : std::make_shared<MemoryMap>();
    device_ = device >= 0 && device < std::ssize(map_->devices) ? &map_->devices[device] : &no_device;
    addresses_.emplace(*device_);
    allocated_ = device_->allocated_over_time();
    std::map<std::string, int> lines;
    line_numbers_.clear();
    for (int stack = 0; stack < std::ssize(map_->stacks); ++stack) {
        line_numbers_.push_back(
            lines.try_emplace(place_text(*map_, stack), static_cast<int>(lines.size())).first->second);
    }
    matches_.clear();
    fit();
    select(no_id, device_->failures.empty() ? peak_of(*device_).first : device_->failures.front().time);
}

void AddressMapView::set_coloring(Coloring coloring) {
    coloring_ = coloring;
    redraw();
}

void AddressMapView::search(const QString& text) {
    std::vector<bool> frame_matches;
    for (const Frame& frame : text.isEmpty() ? std::span<const Frame>() : map_->frames) {
        frame_matches.push_back(qt(fmt::format("{}:{} in {}", frame.file, frame.line, frame.function))
                                    .contains(text, Qt::CaseInsensitive));
    }
    matches_.clear();
    for (std::size_t stack = 0; !text.isEmpty() && stack < map_->stacks.size(); ++stack) {
        matches_.push_back(
            std::ranges::any_of(map_->stacks[stack], [&](FrameId frame) { return frame_matches[frame]; }));
    }
    redraw();
}

void AddressMapView::fit() {
    across_.show_all();
    down_.show_all();
    redraw();
}

QRectF AddressMapView::map_area() const {
    return QRectF(rect()).adjusted(fontMetrics().horizontalAdvance("0x888888888888") + 16, total_height + 8,
                                   -8, -fontMetrics().height() - 6);
}

void AddressMapView::redraw() {
    if (device_ != nullptr) {
        across_.lay_out(static_cast<double>(device_->end_time()), map_area().left(), map_area().width());
        down_.lay_out(addresses_->length(), map_area().top(), map_area().height());
    }
    picture_ = {};
    update();
}

void AddressMapView::zoom(double factor, QPointF around, Qt::Orientations along) {
    across_.zoom(along.testFlag(Qt::Horizontal) ? factor : 1, around.x(), fewest_shown_events);
    down_.zoom(along.testFlag(Qt::Vertical) ? factor : 1, around.y(), fewest_shown_bytes);
    redraw();
}

void AddressMapView::select(int block, std::int64_t time) {
    selected_ = block;
    time_ = std::clamp<std::int64_t>(time, 0, device_->end_time() - 1);
    update();
    Q_EMIT selection_changed();
}

void AddressMapView::step_block(int direction) {
    const std::vector<MemoryMap::Span>& blocks = device_->blocks;
    auto next =
        selected_ != no_id
            ? selected_ + direction
            : static_cast<int>(std::ranges::upper_bound(blocks, time_, {}, &MemoryMap::Span::allocated) -
                               blocks.begin()) -
                  (direction < 0 ? 1 : 0);
    for (; next >= 0 && next < std::ssize(blocks); next += direction) {
        if (matches_.empty() || matches_[blocks[next].stack]) {
            if (const QRectF box = box_of(blocks[next]); !box.intersects(map_area())) {
                across_.pan(box.left() - map_area().center().x());
                down_.pan(box.top() - map_area().center().y());
                redraw();
            }
            return select(next, blocks[next].allocated);
        }
    }
}

QRectF AddressMapView::box_of(const MemoryMap::Span& span) const {
    const double place = addresses_->place_of(span.address);
    const QRectF box(QPointF(across_.x_of(static_cast<double>(span.allocated)), down_.x_of(place)),
                     QPointF(across_.x_of(static_cast<double>(span.freed)),
                             down_.x_of(place + static_cast<double>(span.bytes))));
    return {box.topLeft(), box.size().expandedTo({1, 1})};
}

int AddressMapView::block_at(QPointF point) const {
    for (const double slack : {0, 3}) {
        for (int index = 0; map_area().contains(point) && index < std::ssize(device_->blocks); ++index) {
            if (box_of(device_->blocks[index]).adjusted(-slack, -slack, slack, slack).contains(point)) {
                return index;
            }
        }
    }
    return no_id;
}

QColor AddressMapView::color_of(const MemoryMap::Span& block) const {
    if (!matches_.empty() && !matches_[block.stack]) {
        return colors().rule;
    }
    return coloring_ == Coloring::line && block.stack == 0
               ? colors().faint
               : stream_color(std::array{line_numbers_[block.stack], block.pool, block.stream}.at(
                     static_cast<int>(coloring_)));
}

void AddressMapView::draw_blocks() {
    picture_ = QImage(size() * devicePixelRatio(), QImage::Format_RGB32);
    picture_.setDevicePixelRatio(devicePixelRatio());
    picture_.fill(colors().paper);
    QPainter painter(&picture_);
    painter.setFont(font());
    const QRectF area = map_area();
    painter.fillRect(area, device_->segments.empty() ? colors().canvas : colors().rule);
    for (const MemoryMap::Span& segment : device_->segments) {
        painter.fillRect(box_of(segment) & area, colors().canvas);
    }
    for (const MemoryMap::Span& block : device_->blocks) {
        const QRectF box = box_of(block) & area;
        if (box.isEmpty()) {
            continue;
        }
        const QColor color = color_of(block);
        const bool is_large = std::min(box.width(), box.height()) > 3;
        painter.fillRect(QRectF(box.topLeft(), box.size().expandedTo({1, 1})), tint(color, 0.8));
        if (is_large) {
            painter.fillRect(box.adjusted(1, 1, -1, -1), tint(color, 0.35));
        }
        if (is_large && block.free_requested > 0) {
            painter.fillRect(
                box & QRectF(QPointF(across_.x_of(static_cast<double>(block.free_requested)), box.top()),
                             box.bottomRight()),
                QBrush(color, Qt::BDiagPattern));
        }
        if (box.height() > fontMetrics().height() && box.width() > 50) {
            painter.setPen(colors().ink);
            painter.drawText(box.adjusted(4, 0, -2, 0), Qt::AlignVCenter,
                             elided(fontMetrics(),
                                    qt_line(bytes_text(block.bytes) + "  " + place_text(*map_, block.stack)),
                                    Qt::ElideRight, box.width() - 6));
        }
    }
    paint_total(painter);
    paint_scales(painter);
}

// A pixel shows the most that was allocated in its time.
void AddressMapView::paint_total(QPainter& painter) const {
    const QRectF area = map_area();
    const std::int64_t peak = std::max<std::int64_t>(std::ranges::max(allocated_), 1);
    const auto time_at = [&](double x) {
        return std::clamp<std::int64_t>(static_cast<std::int64_t>(across_.value_at(x)), 0,
                                        std::ssize(allocated_) - 1);
    };
    for (auto x = static_cast<int>(area.left()); x < area.right(); ++x) {
        const std::int64_t most =
            *std::max_element(allocated_.begin() + time_at(x), allocated_.begin() + time_at(x + 1) + 1);
        const double height = (total_height - 4) * static_cast<double>(most) / static_cast<double>(peak);
        painter.fillRect(QRectF(x, total_height + 2 - height, 1, height), tint(colors().accent, 0.45));
    }
    painter.setPen(colors().muted);
    painter.drawText(QRectF(0, 2, area.left() - 6, total_height), Qt::AlignRight | Qt::AlignTop,
                     qt(bytes_text(peak)) + "\nallocated");
    for (const MemoryMap::OutOfMemory& failure : device_->failures) {
        if (const double x = across_.x_of(static_cast<double>(failure.time) + 0.5);
            x >= area.left() && x <= area.right()) {
            painter.fillRect(QRectF(x - 1, 2, 2, area.bottom() - 2), colors().error);
        }
    }
}

void AddressMapView::paint_scales(QPainter& painter) const {
    const QRectF area = map_area();
    const int line = fontMetrics().height();
    painter.setPen(colors().muted);
    for (auto y = static_cast<int>(area.top()); y + line <= area.bottom(); y += 4 * line) {
        painter.drawLine(QLineF(area.left() - 4, y, area.left(), y));
        painter.drawText(QRectF(0, y, area.left() - 6, line), Qt::AlignRight,
                         QString("0x%1").arg(addresses_->address_at(down_.value_at(y)), 0, 16));
    }
    std::int64_t last = -1;
    for (auto x = static_cast<int>(area.left()); x < area.right(); x += 12 * line) {
        const auto time =
            std::min(static_cast<std::int64_t>(std::ceil(across_.value_at(x))), device_->end_time() - 1);
        if (const double at = across_.x_of(static_cast<double>(time));
            std::exchange(last, time) != time && at >= area.left()) {
            painter.drawLine(QLineF(at, area.bottom(), at, area.bottom() + 5));
            painter.drawText(QPointF(at + 3, area.bottom() + line),
                             elided(fontMetrics(), qt(event_text(*device_, time)), Qt::ElideRight,
                                    std::min(width() - at - 3, 11.5 * line)));
        }
    }
}

void AddressMapView::paintEvent(QPaintEvent* /*event*/) {
    if (device_ == nullptr || addresses_->length() == 0) {
        return paint_hint(this, "No GPU memory was allocated.");
    }
    if (picture_.isNull()) {
        draw_blocks();
    }
    QPainter painter(this);
    painter.drawImage(0, 0, picture_);
    painter.setClipRect(map_area().adjusted(-1, -total_height - 8, 1, 1));
    painter.setPen(QPen(colors().ink, 2));
    if (selected_ != no_id) {
        painter.drawRect(box_of(*selected_block()).adjusted(-1, -1, 1, 1) & map_area());
    } else {
        const double x = across_.x_of(static_cast<double>(time_) + 0.5);
        painter.setPen(QPen(colors().ink, 1, Qt::DashLine));
        painter.drawLine(QLineF(x, 0, x, height()));
    }
}

bool AddressMapView::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip || device_ == nullptr) {
        return QWidget::event(event);
    }
    const auto* help = static_cast<QHelpEvent*>(event);
    QString text;
    if (const int block = block_at(help->pos()); block != no_id) {
        const Table table = block_table(*map_, *device_, device_->blocks[block]);
        text = tooltip(qt(table.title + "\n" + place_text(*map_, device_->blocks[block].stack) + "\n" +
                          table.notes.front()));
    }
    QToolTip::showText(help->globalPos(), text, this);
    return true;
}

void AddressMapView::resizeEvent(QResizeEvent* /*event*/) {
    redraw();
}

void AddressMapView::wheelEvent(QWheelEvent* event) {
    const Qt::KeyboardModifiers keys = event->modifiers();
    zoom(std::pow(1.003, event->angleDelta().y() + event->angleDelta().x()), event->position(),
         keys.testFlag(Qt::ControlModifier) ? Qt::Horizontal
         : keys.testFlag(Qt::ShiftModifier) ? Qt::Vertical
                                            : Qt::Horizontal | Qt::Vertical);
}

void AddressMapView::mousePressEvent(QMouseEvent* event) {
    last_pointer_ = event->position();
    dragged_ = false;
}

void AddressMapView::mouseMoveEvent(QMouseEvent* event) {
    if (const QPointF moved = event->position() - last_pointer_; dragged_ || moved.manhattanLength() > 3) {
        dragged_ = true;
        last_pointer_ = event->position();
        across_.pan(-moved.x());
        down_.pan(-moved.y());
        redraw();
    }
}

void AddressMapView::mouseReleaseEvent(QMouseEvent* event) {
    if (!dragged_ && event->button() == Qt::LeftButton) {
        select(block_at(event->position()),
               static_cast<std::int64_t>(across_.value_at(event->position().x())));
    }
}

}  // namespace graphstep
