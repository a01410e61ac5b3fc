#include "views/values/value_view.h"

#include <QCheckBox>
#include <QLineEdit>
#include <QScrollBar>
#include <QSpinBox>
#include <QStackedWidget>
#include <QTabBar>

#include "core/base/text.h"
#include "views/theme/widgets.h"
#include "views/values/cell_grid.h"
#include "views/values/heat_map.h"
#include "views/values/histogram_view.h"

namespace graphstep {
namespace {

enum ValueTab { grid_tab, heat_map_tab, mosaic_tab, histogram_tab };

}  // namespace

ValueView::ValueView(Session& session, const QStringList& names)
    : session_(session),
      kinds_(new QTabBar),
      plane_(new QSpinBox),
      range_(new QLineEdit),
      logarithmic_(new QCheckBox("Log")) {
    kinds_->setDrawBase(false);
    kinds_->setExpanding(false);
    kinds_->setProperty("role", "compact");
    for (const char* title : {"Grid", "Heat map", "Mosaic", "Histogram"}) {
        kinds_->addTab(title);
    }
    plane_->setPrefix("Plane ");
    plane_->setToolTip("The planes of the last two axes, counted in order");
    range_->setPlaceholderText("Range");
    range_->setToolTip("The magnitude that gets full colour. Empty takes the largest.");
    range_->setFixedWidth(62);
    QHBoxLayout* top = row(nullptr, 0, 4);
    top->addWidget(kinds_, 1);
    for (QWidget* control : std::initializer_list<QWidget*>{plane_, range_, logarithmic_}) {
        top->addWidget(control);
    }
    QHBoxLayout* sides = row(nullptr, 0, 6);
    for (const QString& name : names) {
        sides->addWidget(add_pane(name, names.size() > 1), 1);
    }
    QVBoxLayout* layout = column(this, 0, 4);
    layout->addLayout(top);
    layout->addLayout(sides, 1);

    Inspection& inspection = session.inspection();
    for (Pane& pane : panes_) {
        connect(pane.grid, &CellGrid::element_chosen, &inspection, &Inspection::set_element);
        connect(pane.map, &HeatMap::element_chosen, &inspection, &Inspection::set_element);
        connect(&inspection, &Inspection::element_changed, this, [this, &pane] { follow_element(pane); });
        std::ranges::for_each(panes_, [&](const Pane& other) { link(pane, other); });
    }
    connect(kinds_, &QTabBar::currentChanged, this, &ValueView::redraw_all);
    connect(range_, &QLineEdit::textChanged, this, &ValueView::redraw_all);
    connect(logarithmic_, &QCheckBox::toggled, this, &ValueView::redraw_all);
    connect(plane_, &QSpinBox::valueChanged, this, [this, &inspection](int plane) {
        const std::int64_t size = plane_grid().plane_elements();
        inspection.set_element(plane * size + inspection.element() % size);
    });
    redraw_all();
}

QWidget* ValueView::add_pane(const QString& name, bool titled) {
    Playback& playback = session_.playback();
    const Pane& pane = panes_.emplace_back(Pane{.pages = new QStackedWidget,
                                                .message = paragraph("muted"),
                                                .grid = new CellGrid(playback),
                                                .map = new HeatMap(playback),
                                                .histogram = new HistogramView(playback),
                                                .caption = plain_label()});
    const QString prefix = name.toLower();
    pane.message->setObjectName(prefix + "_message");
    pane.message->setAlignment(Qt::AlignCenter);
    pane.grid->setObjectName(prefix + "_cells");
    pane.map->setObjectName(prefix + "_map");
    pane.caption->setObjectName(prefix + "_element");
    pane.caption->setTextInteractionFlags(Qt::TextSelectableByMouse);
    pane.caption->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    pane.pages->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    for (QWidget* page : std::initializer_list<QWidget*>{pane.message, pane.grid, pane.map, pane.histogram}) {
        pane.pages->addWidget(page);
    }
    auto* widget = new QWidget;
    QVBoxLayout* layout = column(widget, 0, 3);
    if (titled) {
        layout->addWidget(plain_label(name, "heading"));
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

double ValueView::range_for(const Pane& pane) const {
    if (const double chosen = parse_real(range_->text().toStdString()).value_or(0);
        chosen > 0 && std::isfinite(chosen)) {
        return chosen;
    }
    double largest = 0;
    for (const Pane& other : panes_) {
        if (other.values && pane.values &&
            (other.values->query.side == Side::difference) == (pane.values->query.side == Side::difference)) {
            largest = std::max(largest, other.values->statistics.magnitude());
        }
    }
    return largest;
}

TensorGridLayout ValueView::plane_grid() const {
    const auto filled =
        std::ranges::find_if(panes_, [](const Pane& pane) { return pane.values.has_value(); });
    return filled == panes_.end()
               ? TensorGridLayout()
               : TensorGridLayout(TensorGridLayout::Kind::plane, filled->values->statistics.sizes);
}

void ValueView::update_controls() {
    const int kind = kinds_->currentIndex();
    const QSignalBlocker quiet(plane_);
    if (const TensorGridLayout grid = plane_grid(); grid.planes() > 0) {
        plane_->setMaximum(
            static_cast<int>(std::min<std::int64_t>(grid.planes() - 1, std::numeric_limits<int>::max())));
        plane_->setValue(static_cast<int>(session_.inspection().element() / grid.plane_elements()));
    }
    plane_->setVisible(kind == heat_map_tab && plane_->maximum() > 0);
    range_->setVisible(kind == heat_map_tab || kind == mosaic_tab);
    logarithmic_->setVisible(kind == histogram_tab);
}

void ValueView::redraw_all() {
    std::ranges::for_each(panes_, [&](Pane& pane) { redraw(pane); });
}

void ValueView::redraw(Pane& pane) {
    const int kind = kinds_->currentIndex();
    pane.grid->show_values(pane.values, range_for(pane));
    pane.map->show_values(pane.values,
                          kind == mosaic_tab ? TensorGridLayout::Kind::mosaic : TensorGridLayout::Kind::plane,
                          range_for(pane));
    pane.histogram->show_values(pane.values, logarithmic_->isChecked());
    const bool is_empty = pane.values && pane.values->statistics.elements() == 0;
    pane.message->setText(is_empty ? qt("There are no elements: the shape is " +
                                        shape_text(pane.values->statistics.sizes) + ".")
                                   : pane.absence);
    // While values are awaited the view stays, blank, so that it keeps the keyboard's focus.
    pane.pages->setCurrentWidget(!pane.message->text().isEmpty() ? static_cast<QWidget*>(pane.message)
                                 : kind == grid_tab              ? static_cast<QWidget*>(pane.grid)
                                 : kind == histogram_tab         ? static_cast<QWidget*>(pane.histogram)
                                                                 : pane.map);
    follow_element(pane);
}

void ValueView::follow_element(Pane& pane) {
    update_controls();
    pane.caption->clear();
    const std::int64_t element = session_.inspection().element();
    const std::optional<TensorGridLayout::Cell> cell =
        pane.values
            ? TensorGridLayout(TensorGridLayout::Kind::table, pane.values->statistics.sizes).cell_of(element)
            : std::nullopt;
    if (!cell) {
        return;
    }
    pane.grid->set_element(element);
    pane.map->set_element(element);
    session_.playback().request(
        CellsRequest{pane.values->query, {cell->row, 1, cell->column, 1}}, pane.caption,
        [this, &pane, element, query = pane.values->query](const auto& answer) {
            if (answer.is_done() && pane.values && pane.values->query == query &&
                element == session_.inspection().element()) {
                pane.caption->setText(qt(index_text(index_in_tensor(pane.values->slice, element)) + " = " +
                                         answer.result.texts.at(0)));
                pane.caption->setToolTip(tooltip(pane.caption->text()));
            }
        });
}

}  // namespace graphstep
