#include "views/address_map/address_map_page.h"

#include <QComboBox>
#include <QLineEdit>
#include <QSplitter>
#include <QToolButton>

#include "core/export/memory_report.h"
#include "views/address_map/address_map_view.h"
#include "views/focus/panel_cycle.h"
#include "views/table/table_panel.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

AddressMapPage::AddressMapPage()
    : search_(line_edit("block_search", {}, "Find a file, line or function in the stacks")),
      device_(new QComboBox),
      coloring_(new QComboBox),
      legend_(paragraph("muted")),
      view_(new AddressMapView),
      selection_(new TablePanel("memory_selection")),
      pools_(new TablePanel("memory_pools")) {
    search_->setClearButtonEnabled(true);
    search_->setFixedWidth(300);
    device_->setObjectName("memory_device");
    device_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    coloring_->setObjectName("memory_coloring");
    coloring_->addItems({"By line", "By pool", "By stream"});
    legend_->setObjectName("memory_legend");
    legend_->setTextFormat(Qt::RichText);
    QHBoxLayout* bar = row(nullptr, 4, 8);
    for (QWidget* control : std::initializer_list<QWidget*>{search_, device_, coloring_}) {
        bar->addWidget(control);
    }
    bar->addWidget(legend_, 1);
    auto* tables = new QSplitter;
    tables->addWidget(selection_);
    tables->addWidget(pools_);
    tables->setSizes({6200, 3800});
    auto* halves = new QSplitter(Qt::Vertical);
    halves->addWidget(view_);
    halves->addWidget(tables);
    halves->setSizes({6800, 3200});
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addLayout(bar);
    layout->addWidget(halves, 1);
    std::ranges::for_each(std::initializer_list<QWidget*>{view_, selection_, pools_}, mark_as_panel);
    setFocusProxy(view_);

    connect(device_, &QComboBox::activated, this, [this](int device) {
        view_->show_device(map_, device);
        view_->search(search_->text().trimmed());
    });
    connect(coloring_, &QComboBox::currentIndexChanged, this, &AddressMapPage::explain_colors);
    connect(search_, &QLineEdit::textChanged, view_,
            [this](const QString& text) { view_->search(text.trimmed()); });
    connect(view_, &AddressMapView::selection_changed, this, &AddressMapPage::describe_selection);
    connect(selection_, &TablePanel::row_chosen, this,
            [this](const QString& first_cell, const QString& full_name) {
                search_->setText(full_name.isEmpty() ? first_cell : full_name + " in");
            });
    on_theme_change(this, [this] { explain_colors(); });
}

void AddressMapPage::open(std::shared_ptr<const MemoryMap> map) {
    search_->clear();
    map_ = std::move(map);
    device_->clear();
    for (const MemoryMap::Device& device : map_ ? map_->devices : std::span<const MemoryMap::Device>()) {
        device_->addItem(QString("GPU %1").arg(device.number));
    }
    device_->setVisible(device_->count() > 1);
    pools_->setVisible(map_ && !map_->totals.empty());
    pools_->show_table(map_ ? pools_table(*map_) : Table());
    view_->show_device(map_, device_->currentIndex());
    explain_colors();
    Q_EMIT map_changed();
}

void AddressMapPage::start_search() {
    search_->setFocus();
    search_->selectAll();
}

void AddressMapPage::add_way_back(QAction* action) {
    static_cast<QBoxLayout*>(layout()->itemAt(0)->layout())->insertWidget(0, button_while_enabled(action));
}

void AddressMapPage::describe_selection() {
    if (device_->currentIndex() < 0) {
        return selection_->show_table({});
    }
    const MemoryMap::Device& device = map_->devices[device_->currentIndex()];
    selection_->show_table(view_->selected_block() != nullptr
                               ? block_table(*map_, device, *view_->selected_block())
                               : lines_table(*map_, device, view_->selected_time()));
}

void AddressMapPage::explain_colors() {
    constexpr int distinct_colors = 10;
    const auto coloring = static_cast<AddressMapView::Coloring>(coloring_->currentIndex());
    view_->set_coloring(coloring);
    if (!map_ || coloring == AddressMapView::Coloring::line) {
        return legend_->setText(
            "Time runs across, and addresses down. A colour is a line that allocates. The wheel zooms.");
    }
    const std::vector<std::string>& names =
        coloring == AddressMapView::Coloring::pool ? map_->pools : map_->streams;
    QStringList entries;
    for (int index = 0; index < std::min<std::ptrdiff_t>(std::ssize(names), distinct_colors); ++index) {
        entries.append(QString("<span style='color:%1'>■</span>&nbsp;%2")
                           .arg(stream_color(index).name(), html(names[index])));
    }
    legend_->setText(entries.join(" &nbsp; ") +
                     (std::ssize(names) > distinct_colors ? " &nbsp; and so on, in the same colours" : ""));
}

}  // namespace graphstep
