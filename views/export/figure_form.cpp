#include "views/export/figure_form.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QListWidget>
#include <QScopedValueRollback>
#include <QSpinBox>

#include "core/base/error.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

QLayout* side_by_side(QWidget* left, QWidget* right) {
    QHBoxLayout* layout = row(nullptr, 0, 6);
    layout->addWidget(left, 1);
    layout->addWidget(right, 1);
    return layout;
}

template <typename Box, typename Number>
Box* number_box(const char* name, std::pair<Number, Number> limits, const QString& suffix) {
    auto* box = new Box;
    box->setObjectName(name);
    box->setRange(limits.first, limits.second);
    box->setSuffix(suffix);
    return box;
}

QLineEdit* text_field(const char* name, const QString& placeholder) {
    auto* field = new QLineEdit;
    field->setObjectName(name);
    field->setPlaceholderText(placeholder);
    field->setClearButtonEnabled(true);
    return field;
}

}  // namespace

FigureForm::FigureForm(std::vector<OpenedFile> opened_files)
    : opened_files_(std::move(opened_files)),
      from_(text_field("export_from", "the start")),
      to_(text_field("export_to", "the end")),
      align_(text_field("export_align", "a slice's name, for time 0")),
      lanes_(new QListWidget),
      columns_(new QComboBox),
      width_(number_box<QDoubleSpinBox>("export_width", FigureSettings::width_limits, " mm")),
      font_size_(number_box<QDoubleSpinBox>("export_font", FigureSettings::font_limits, " pt")),
      palette_(new QComboBox),
      dpi_(number_box<QSpinBox>("export_dpi", FigureSettings::dpi_limits, " dpi")),
      depth_(number_box<QSpinBox>("export_depth", FigureSettings::depth_limits, " nested rows")) {
    depth_->setSpecialValueText("Automatic");
    lanes_->setObjectName("export_lanes");
    lanes_->setToolTip("Untick a lane to leave it out, or double-click to rename it.");
    auto* form = new QFormLayout(this);
    form->setContentsMargins(0, 0, 0, 0);
    form->addRow("Range", side_by_side(from_, to_));
    form->addRow("Ali&gn at", align_);
    form->addRow("&Lanes", lanes_);
    form->addRow("&Depth", depth_);
    add_size_rows(form);
    add_switches(form);
    for (QLineEdit* field : {from_, to_, align_}) {
        connect(field, &QLineEdit::textChanged, this, &FigureForm::report_change);
        connect(field, &QLineEdit::editingFinished, this, &FigureForm::list_lanes);
    }
    connect(depth_, &QSpinBox::valueChanged, this, &FigureForm::report_change);
    connect(lanes_, &QListWidget::itemChanged, this,
            [this](QListWidgetItem* item) { take_lane(lanes_->row(item)); });
}

void FigureForm::add_size_rows(QFormLayout* form) {
    columns_->setObjectName("export_columns");
    columns_->addItem("One column", FigureSettings::one_column_mm);
    columns_->addItem("Two columns", FigureSettings::two_columns_mm);
    columns_->setPlaceholderText("Custom");
    width_->setDecimals(1);
    font_size_->setSingleStep(0.5);
    palette_->setObjectName("export_palette");
    palette_->addItems({"Colour-blind-safe", "Greyscale"});
    form->addRow("Width", side_by_side(columns_, width_));
    form->addRow("&Font size", font_size_);
    form->addRow("Palett&e", palette_);
    form->addRow("P&NG", dpi_);
    connect(columns_, &QComboBox::activated, this,
            [this] { width_->setValue(columns_->currentData().toDouble()); });
    connect(width_, &QDoubleSpinBox::valueChanged, this,
            [this](double mm) { columns_->setCurrentIndex(columns_->findData(mm)); });
    for (QDoubleSpinBox* box : {width_, font_size_}) {
        connect(box, &QDoubleSpinBox::valueChanged, this, &FigureForm::report_change);
    }
    connect(dpi_, &QSpinBox::valueChanged, this, &FigureForm::report_change);
    connect(palette_, &QComboBox::currentIndexChanged, this, &FigureForm::report_change);
}

void FigureForm::add_switches(QFormLayout* form) {
    auto* grid = new QGridLayout;
    TimelineChoices& choices = settings_.choices;
    for (const auto& [text, value] :
         {std::pair("Arrows", &choices.arrows), std::pair("Critical path", &choices.critical_path),
          std::pair("Idle gaps", &choices.idle), std::pair("Pack quiet streams", &choices.pack),
          std::pair("Legend", &settings_.legend), std::pair("Caption", &settings_.caption)}) {
        auto* box = new QCheckBox(text);
        box->setObjectName("export_" + QString(text).section(' ', 0, 0).toLower());
        grid->addWidget(box, static_cast<int>(switches_.size() / 2), static_cast<int>(switches_.size() % 2));
        switches_.emplace_back(box, value);
        connect(box, &QCheckBox::clicked, this, [this, value](bool on) {
            *value = on;
            list_lanes();
            report_change();
        });
    }
    form->addRow("Show", grid);
}

void FigureForm::show_settings(const FigureSettings& settings) {
    {
        const QScopedValueRollback filling(filling_, true);
        settings_ = settings;
        from_->setText(settings.range ? qt(exact_time_text(settings.range->start_ns)) : QString());
        to_->setText(settings.range ? qt(exact_time_text(settings.range->end_ns())) : QString());
        align_->setText(qt(settings.align));
        width_->setValue(settings.width_mm);
        font_size_->setValue(settings.font_pt);
        palette_->setCurrentIndex(static_cast<int>(settings.palette));
        dpi_->setValue(settings.dpi);
        depth_->setValue(settings.depth);
        for (const auto& [box, value] : switches_) {
            box->setChecked(*value);
        }
        list_lanes();
    }
    report_change();
}

FigureSettings FigureForm::settings() const {
    FigureSettings made = settings_;
    made.align = align_->text().trimmed().toStdString();
    made.width_mm = width_->value();
    made.font_pt = font_size_->value();
    made.palette = static_cast<FigurePalette>(palette_->currentIndex());
    made.dpi = dpi_->value();
    made.depth = depth_->value();
    made.range.reset();
    const std::string from = from_->text().trimmed().toStdString();
    const std::string to = to_->text().trimmed().toStdString();
    if (!from.empty() || !to.empty()) {
        const Interval whole = from.empty() || to.empty()
                                   ? ExportJob{opened_files_, made}.arrange(Medium::figure).extent()
                                   : Interval();
        const std::int64_t start = from.empty() ? whole.start_ns : parse_time(from);
        made.range = {start, (to.empty() ? whole.end_ns() : parse_time(to)) - start};
    }
    return made;
}

void FigureForm::list_lanes() {
    const QScopedValueRollback filling(filling_, true);
    try {
        listed_ = ExportJob{opened_files_, settings()}.arrange(Medium::figure);
    } catch (const InputError&) {
        // The preview says what is wrong with the range.
        listed_ = ExportJob{opened_files_, {settings_.choices}}.arrange(Medium::figure);
    }
    while (lanes_->count() > std::ssize(listed_.bands)) {
        delete lanes_->item(0);
    }
    for (int index = 0; index < std::ssize(listed_.bands); ++index) {
        const Band& band = listed_.bands[index];
        QListWidgetItem* item = index < lanes_->count() ? lanes_->item(index) : new QListWidgetItem(lanes_);
        QFont weight = font();
        weight.setBold(band.is_heading());
        item->setFont(weight);
        item->setText(qt_line(band.name));
        item->setFlags(Qt::ItemIsEnabled | Qt::ItemIsSelectable | Qt::ItemIsUserCheckable |
                       Qt::ItemIsEditable);
        item->setCheckState(band.hidden ? Qt::Unchecked : Qt::Checked);
    }
}

void FigureForm::take_lane(int index) {
    if (filling_) {
        return;
    }
    const Band& band = listed_.bands[index];
    const QListWidgetItem& item = *lanes_->item(index);
    if (item.text() != qt_line(band.name)) {
        settings_.choices.lanes[band.key].name = item.text().trimmed().toStdString();
    } else {
        set_shown(listed_, band, item.checkState() == Qt::Checked, settings_.choices);
    }
    // The list may not change under the item that is being edited.
    QMetaObject::invokeMethod(this, &FigureForm::list_lanes, Qt::QueuedConnection);
    report_change();
}

void FigureForm::report_change() {
    if (!filling_) {
        Q_EMIT changed();
    }
}

}  // namespace graphstep
