#include "views/values/value_view.h"

#include <QCheckBox>
#include <QLineEdit>
#include <QScrollBar>
#include <QStackedWidget>
#include <QTabBar>

#include <ranges>

#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/theme/elided.h"
#include "views/theme/widgets.h"
#include "views/values/axis_bar.h"
#include "views/values/cell_grid.h"
#include "views/values/heat_map.h"
#include "views/values/histogram_view.h"
#include "views/values/value_block.h"

namespace graphstep {
namespace {

enum ValueTab { grid_tab, heat_map_tab, mosaic_tab, histogram_tab, image_tab };

/// A fourth is alpha, which is left out.
bool is_channel_count(std::int64_t count) {
    return count == 3 || count == 4;
}

bool has_channels(const ShownValues& values) {
    const std::vector<int> axes = long_axes(values.slice, values.query.axes);
    return axes.size() >= 3 && is_channel_count(values.slice[axes[axes.size() - 3]].count);
}

}  // namespace

ValueView::ValueView(Session& session, const QStringList& names)
    : session_(session), kinds_(new QTabBar), range_(new QLineEdit), logarithmic_(new QCheckBox("Log")) {
    kinds_->setDrawBase(false);
    kinds_->setExpanding(false);
    kinds_->setProperty("role", "compact");
    for (const char* title : {"Grid", "Heat map", "Mosaic", "Histogram", "RGB"}) {
        kinds_->addTab(title);
    }
    range_->setPlaceholderText("Range");
    range_->setToolTip("The magnitude that gets full colour. Empty takes the largest.");
    range_->setFixedWidth(62);
    QHBoxLayout* top = row(nullptr, 0, 4);
    top->addWidget(kinds_, 1);
    for (QWidget* control : std::initializer_list<QWidget*>{range_, logarithmic_}) {
        top->addWidget(control);
    }
    QHBoxLayout* sides = row(nullptr, 0, 6);
    for (const QString& name : names) {
        sides->addWidget(add_pane(name, names.size() > 1), 1);
    }
    QVBoxLayout* layout = column(this, 0, 4);
    layout->addLayout(top);
    layout->addWidget(new AxisBar(session.inspection()));
    layout->addLayout(sides, 1);

    Inspection& inspection = session.inspection();
    for (Pane& pane : panes_) {
        connect(pane.grid, &CellGrid::element_chosen, &inspection, &Inspection::set_element);
        connect(pane.map, &HeatMap::element_chosen, &inspection, &Inspection::set_element);
        connect(&inspection, &Inspection::element_changed, this, [this, &pane] { follow_element(pane); });
        for (QWidget* view : std::initializer_list<QWidget*>{pane.grid, pane.map}) {
            view->findChild<ViewKeys*>()->add({Qt::CTRL | Qt::Key_C, Qt::CTRL | Qt::Key_Insert},
                                              "Copy the element or block with all its digits", [this, &pane] {
                                                  pane.values ? copy_block(session_, *pane.values) : void();
                                              });
        }
        std::ranges::for_each(panes_, [&](const Pane& other) { link(pane, other); });
    }
    connect(kinds_, &QTabBar::currentChanged, this, &ValueView::redraw_all);
    connect(range_, &QLineEdit::textChanged, this, &ValueView::redraw_all);
    connect(logarithmic_, &QCheckBox::toggled, this, &ValueView::redraw_all);
    connect(&inspection, &Inspection::values_changed, this, &ValueView::find_channels, Qt::QueuedConnection);
    connect(kinds_, &QTabBar::currentChanged, this, &ValueView::find_channels);
    redraw_all();
}

QWidget* ValueView::add_pane(const QString& name, bool titled) {
    Playback& playback = session_.playback();
    const Pane& pane = panes_.emplace_back(Pane{.pages = new QStackedWidget,
                                                .message = paragraph("muted"),
                                                .grid = new CellGrid(playback),
                                                .map = new HeatMap(playback),
                                                .histogram = new HistogramView(playback),
                                                .caption = new ElidedLabel,
                                                .title = titled ? new ElidedLabel("heading") : nullptr});
    const QString prefix = name.toLower();
    pane.message->setObjectName(prefix + "_message");
    pane.message->setAlignment(Qt::AlignCenter);
    pane.grid->setObjectName(prefix + "_cells");
    pane.map->setObjectName(prefix + "_map");
    pane.caption->setObjectName(prefix + "_element");
    pane.caption->setTextInteractionFlags(Qt::TextSelectableByMouse);
    pane.pages->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    for (QWidget* page : std::initializer_list<QWidget*>{pane.message, pane.grid, pane.map, pane.histogram}) {
        pane.pages->addWidget(page);
    }
    auto* widget = new QWidget;
    QVBoxLayout* layout = column(widget, 0, 3);
    if (titled) {
        pane.title->setText(name);
        layout->addWidget(pane.title);
    }
    layout->addWidget(pane.pages, 1);
    layout->addWidget(pane.caption);
    return widget;
}

void ValueView::link(const Pane& from, const Pane& to) {
    connect(from.map, &HeatMap::camera_moved, to.map, &HeatMap::set_camera);
    if (&from != &to) {
        connect(from.grid->verticalScrollBar(), &QScrollBar::valueChanged, to.grid->verticalScrollBar(),
                &QScrollBar::setValue);
        connect(from.grid->horizontalScrollBar(), &QScrollBar::valueChanged, to.grid->horizontalScrollBar(),
                &QScrollBar::setValue);
    }
}

void ValueView::show_values(int pane, const std::optional<ShownValues>& values, const QString& absence) {
    panes_.at(pane).values = values;
    panes_.at(pane).absence = absence;
    // A range is shared, so one pane's values can change another's colours.
    redraw_all();
}

void ValueView::set_kind(int kind) {
    kinds_->setCurrentIndex(kind);
}

void ValueView::focus_values() {
    panes_.front().pages->currentWidget()->setFocus();
}

void ValueView::set_title(int pane, const QString& title) {
    panes_.at(pane).title->setText(title);
}

PictureSpec ValueView::look_for(const Pane& pane) const {
    const int kind = kinds_->currentIndex();
    PictureSpec look{
        .kind = kind == mosaic_tab ? TensorGridLayout::Kind::mosaic : TensorGridLayout::Kind::plane,
        .range = 0,
        .channels = kind == image_tab && pane.values && has_channels(*pane.values) ? 3 : 1};
    double lowest = 0;
    double highest = 0;
    for (const Pane& other : panes_) {
        if (other.values && pane.values && !std::isnan(other.values->statistics.minimum) &&
            (other.values->query.side == Side::difference) == (pane.values->query.side == Side::difference)) {
            lowest = std::min(lowest, other.values->statistics.minimum);
            highest = std::max(highest, other.values->statistics.maximum);
        }
    }
    if (const double chosen = parse_real(range_->text().toStdString()).value_or(0);
        chosen > 0 && std::isfinite(chosen)) {
        lowest = lowest < 0 ? -chosen : 0;
        highest = chosen;
    } else if (look.channels == 3 && lowest == 0 && pane.values->query.side != Side::difference) {
        // Images run from 0 to 1, or to 255.
        highest = std::max(highest, highest > 1 && pane.values->statistics.whole ? 255.0 : 1.0);
    }
    look.offset = look.channels == 3 ? lowest : 0;
    look.range = look.channels == 3 ? highest - lowest : std::max(-lowest, highest);
    return look;
}

void ValueView::find_channels() {
    Inspection& inspection = session_.inspection();
    if (!isVisible() || kinds_->currentIndex() != image_tab || !inspection.values() ||
        has_channels(*inspection.values())) {
        return;
    }
    std::vector<int> axes = long_axes(inspection.slice(), {});
    const auto channels = std::ranges::find_if(axes | std::views::reverse, [&](int axis) {
        return is_channel_count(inspection.slice()[axis].count);
    });
    if (axes.size() >= 3 && channels.base() != axes.begin()) {
        const int found = *channels;
        std::erase(axes, found);
        inspection.show_last({found, axes[axes.size() - 2], axes.back()});
    }
}

void ValueView::redraw_all() {
    const int kind = kinds_->currentIndex();
    range_->setVisible(kind != grid_tab && kind != histogram_tab);
    logarithmic_->setVisible(kind == histogram_tab);
    std::ranges::for_each(panes_, [&](Pane& pane) { redraw(pane); });
}

void ValueView::redraw(Pane& pane) {
    const int kind = kinds_->currentIndex();
    const PictureSpec look = look_for(pane);
    pane.grid->show_values(pane.values, look.range);
    pane.map->show_values(pane.values, look);
    pane.histogram->show_values(pane.values, logarithmic_->isChecked());
    const bool is_empty = pane.values && pane.values->statistics.elements() == 0;
    pane.message->setText(is_empty ? qt("There are no elements: the shape is " +
                                        shape_text(pane.values->statistics.sizes) + ".")
                          : pane.values && kind == image_tab && look.channels != 3
                              ? "An image needs an axis of size 3 or 4 for its colours, and two more."
                              : pane.absence);
    // While values are awaited the view stays, blank, so that it keeps the keyboard's focus.
    pane.pages->setCurrentWidget(!pane.message->text().isEmpty() ? static_cast<QWidget*>(pane.message)
                                 : kind == grid_tab              ? static_cast<QWidget*>(pane.grid)
                                 : kind == histogram_tab         ? static_cast<QWidget*>(pane.histogram)
                                                                 : pane.map);
    follow_element(pane);
}

void ValueView::follow_element(Pane& pane) {
    pane.caption->clear();
    const std::int64_t element = session_.inspection().element();
    const std::optional<TensorGridLayout::Cell> cell =
        pane.values
            ? TensorGridLayout(TensorGridLayout::Kind::table, pane.values->statistics.sizes).cell_of(element)
            : std::nullopt;
    if (!cell) {
        return;
    }
    const std::int64_t corner = session_.inspection().block_corner();
    pane.grid->set_element(element, corner);
    pane.map->set_element(element, corner);
    if (corner != element && corner < pane.values->statistics.elements()) {
        const std::vector<AxisSlice> block =
            block_between(pane.values->slice, corner, element, pane.values->query.axes);
        return pane.caption->setText(qt(slice_text(block) + " is selected. Ctrl+C copies it."));
    }
    session_.playback().request(CellsRequest{pane.values->query, {cell->row, 1, cell->column, 1}},
                                pane.caption,
                                [this, &pane, element, query = pane.values->query](const auto& answer) {
                                    if (answer.is_done() && pane.values && pane.values->query == query &&
                                        element == session_.inspection().element() &&
                                        element == session_.inspection().block_corner()) {
                                        pane.caption->setText(qt(index_text(pane.values->index_of(element)) +
                                                                 " = " + answer.result.texts.at(0)));
                                    }
                                });
}

}  // namespace graphstep
