#include "views/export/export_dialog.h"

#include <spdlog/spdlog.h>

#include <QClipboard>
#include <QComboBox>
#include <QGuiApplication>
#include <QMimeData>
#include <QPushButton>
#include <QScreen>
#include <QScrollArea>
#include <QSettings>

#include "core/base/error.h"
#include "core/base/text.h"
#include "views/export/exports.h"
#include "views/export/figure_form.h"
#include "views/notice/file_chooser.h"
#include "views/notice/prompt_dialog.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int controls_width = 370;
constexpr std::array dialog_views{ExportView::timeline, ExportView::diff, ExportView::report};

struct Preview {
    QImage image;
    QString summary;
};

struct Copied {
    QImage image;
    QByteArray svg;
    QByteArray pdf;
};

/// The lanes and the range are those on the screen. How a figure looks on paper is as it was last time.
void each_remembered_setting(FigureSettings& settings, const auto& visit) {
    visit("export/width_mm", settings.width_mm, FigureSettings::width_limits);
    visit("export/font_pt", settings.font_pt, FigureSettings::font_limits);
    visit("export/dpi", settings.dpi, FigureSettings::dpi_limits);
    auto palette = static_cast<int>(settings.palette);
    visit("export/palette", palette, std::pair(0, 1));
    settings.palette = static_cast<FigurePalette>(palette);
}

/// Virtual screens and projectors report any size.
double dots_per_inch(const QScreen& screen) {
    const double physical = screen.physicalDotsPerInch();
    return physical >= 60 && physical <= 300 ? physical : screen.logicalDotsPerInch();
}

}  // namespace

ExportDialog::ExportDialog(ExportJob job, ExportView view, const QString& suggested_stem, QWidget* parent)
    : QDialog(parent),
      job_(std::move(job)),
      suggested_stem_(suggested_stem),
      view_(new QComboBox),
      presets_(new QComboBox),
      zoom_(new QComboBox),
      form_(new FigureForm(job_.opened_files)),
      preview_(new QLabel),
      status_(paragraph("muted")) {
    setWindowTitle("Export");
    setAttribute(Qt::WA_DeleteOnClose);
    preview_->setObjectName("export_preview");
    preview_->setAlignment(Qt::AlignCenter);
    preview_->setMargin(14);
    status_->setObjectName("export_status");
    auto* paper = new QScrollArea;
    paper->setBackgroundRole(QPalette::Mid);
    paper->setWidget(preview_);
    paper->setWidgetResizable(true);
    auto* controls = new QWidget;
    controls->setFixedWidth(controls_width);
    controls->setLayout(build_controls());
    QVBoxLayout* right = column(nullptr, 0, 8);
    right->addWidget(paper, 1);
    right->addWidget(status_);
    right->addLayout(build_buttons());
    QHBoxLayout* layout = row(this, 12, 14);
    layout->addWidget(controls);
    layout->addLayout(right, 1);
    resize(QSize(1200, 660).boundedTo(screen()->availableSize() * 0.92));

    view_->setCurrentIndex(static_cast<int>(std::ranges::find(dialog_views, view) - dialog_views.begin()));
    for (QComboBox* choice : {view_, zoom_}) {
        connect(choice, &QComboBox::currentIndexChanged, this, &ExportDialog::draw_preview);
    }
    connect(form_, &FigureForm::changed, this, &ExportDialog::draw_preview);
    each_remembered_setting(job_.settings, []<typename Value>(const char* key, Value& value,
                                                              std::pair<Value, Value> limits) {
        value = std::clamp(qvariant_cast<Value>(QSettings().value(key, value)), limits.first, limits.second);
    });
    form_->show_settings(job_.settings);
}

QLayout* ExportDialog::build_controls() {
    view_->setObjectName("export_view");
    view_->addItems({"Timeline", "Diff", "Report, as one HTML file"});
    presets_->setObjectName("export_presets");
    presets_->setPlaceholderText("Presets");
    list_presets({});
    connect(presets_, &QComboBox::textActivated, this, [this](const QString& name) {
        try {
            form_->show_settings(load_preset(native_path(name)));
        } catch (const InputError& error) {
            tell(sentence(qt(error.what())), "error");
        }
    });
    auto* keep = new QPushButton("Save &Preset…");
    keep->setObjectName("export_save_preset");
    keep->setAutoDefault(false);
    connect(keep, &QPushButton::clicked, this, &ExportDialog::ask_to_save_preset);
    QHBoxLayout* preset_row = row(nullptr, 0, 6);
    preset_row->addWidget(presets_, 1);
    preset_row->addWidget(keep);
    QVBoxLayout* layout = column(nullptr, 0, 8);
    layout->addWidget(view_);
    layout->addWidget(form_, 1);
    layout->addLayout(preset_row);
    return layout;
}

QLayout* ExportDialog::build_buttons() {
    zoom_->addItem("Print size", 1.0);
    zoom_->addItem("150%", 1.5);
    zoom_->addItem("300%", 3.0);
    QHBoxLayout* buttons = row(nullptr, 0, 8);
    buttons->addWidget(zoom_);
    buttons->addStretch();
    for (const auto& [text, name, action] : {std::tuple<const char*, const char*, void (ExportDialog::*)()>(
                                                 "Close", "export_close", &ExportDialog::reject),
                                             {"&Copy", "export_copy", &ExportDialog::copy},
                                             {"&Save…", "export_save", &ExportDialog::save}}) {
        auto* button = new QPushButton(text);
        button->setObjectName(name);
        button->setAutoDefault(false);
        button->setDefault(button->objectName() == "export_save");
        connect(button, &QPushButton::clicked, this, action);
        buttons->addWidget(button);
    }
    return buttons;
}

ExportView ExportDialog::view() const {
    return dialog_views.at(view_->currentIndex());
}

std::optional<ExportJob> ExportDialog::current_job() {
    try {
        FigureSettings settings = form_->settings();
        each_remembered_setting(
            settings, [](const char* key, auto value, auto /*limits*/) { QSettings().setValue(key, value); });
        return ExportJob{job_.opened_files, std::move(settings), job_.streams, job_.compared};
    } catch (const InputError& error) {
        tell(sentence(qt(error.what())), "error");
        return std::nullopt;
    }
}

void ExportDialog::tell(const QString& text, const char* role) {
    status_->setText(text);
    restyle(status_, "role", role);
}

void ExportDialog::draw_preview() {
    stale_ = true;
    const std::optional<ExportJob> job = drawing_ ? std::nullopt : current_job();
    preview_->setEnabled(drawing_ || job);
    if (!job) {
        return;
    }
    drawing_ = true;
    stale_ = false;
    const auto take = [this](const Preview& preview) {
        drawing_ = false;
        preview_->setEnabled(!preview.image.isNull());
        if (!preview.image.isNull()) {
            preview_->setPixmap(QPixmap::fromImage(preview.image));
        }
        tell(preview.summary, preview.image.isNull() ? "error" : "muted");
        if (stale_) {
            draw_preview();
        }
    };
    in_background(
        this,
        [job, shown = view(), ratio = devicePixelRatioF(),
         dpi = dots_per_inch(*screen()) * zoom_->currentData().toDouble()] {
            const Figure figure = figure_of(*job, shown);
            QStringList parts = figure.remarks;
            parts.prepend(qt(fmt::format("{:.0f} × {:.0f} mm", figure.millimetres().width(),
                                         figure.millimetres().height())));
            Preview preview{
                figure.image(dpi * ratio),
                (shown == ExportView::report ? "The report holds this figure among its other parts. " : "") +
                    parts.join("; ") + "."};
            preview.image.setDevicePixelRatio(ratio);
            return preview;
        },
        take, [take](const QString& error) { take({{}, sentence(error)}); });
}

void ExportDialog::list_presets(const QString& current) {
    presets_->clear();
    for (const std::string& name : preset_names()) {
        presets_->addItem(qt_path(name));
    }
    presets_->setCurrentIndex(presets_->findText(current));
}

void ExportDialog::ask_to_save_preset() {
    const std::optional<ExportJob> job = current_job();
    if (!job) {
        return;
    }
    auto* dialog = new PromptDialog("Save Preset",
                                    "graphstep export --preset NAME then draws the same figure. A name that "
                                    "ends in .json is a file's path.",
                                    {{"Name", presets_->currentText()}}, this);
    dialog->on_submit = [this, dialog, settings = job->settings](const QStringList& answers) {
        try {
            save_preset(native_path(answers.front().trimmed()), settings);
            list_presets(answers.front().trimmed());
            dialog->finish({});
        } catch (const InputError& error) {
            dialog->finish(qt(error.what()));
        }
    };
    dialog->open();
}

void ExportDialog::save() {
    const std::optional<ExportJob> job = current_job();
    if (!job) {
        return;
    }
    const QString pictures = "PDF (*.pdf);;SVG (*.svg);;PNG (*.png);;";
    const ExportView chosen = view();
    choose_file(this, "Export",
                chosen == ExportView::report ? "HTML (*.html)"
                : chosen == ExportView::diff
                    ? pictures + "HTML (*.html);;CSV (*.csv);;JSON (*.json);;Text (*.txt)"
                    : pictures + "Chrome trace, for Perfetto (*.json);;CSV (*.csv)",
                suggested_stem_ + "-" + qt(export_view_names.at(static_cast<int>(chosen))) +
                    (chosen == ExportView::report ? ".html" : ".pdf"),
                [this, job, chosen](const QString& path) {
                    tell("Writing " + path + "…", "muted");
                    in_background(
                        this,
                        [job, chosen, file = native_path(path)] {
                            write_export(*job, chosen, file);
                            return true;
                        },
                        [this, path](bool /*written*/) {
                            spdlog::info("wrote {}", one_line(path.toStdString()));
                            tell("Wrote " + path, "good");
                        },
                        [this](const QString& error) { tell(sentence(error), "error"); });
                });
}

void ExportDialog::copy() {
    const std::optional<ExportJob> job = current_job();
    if (!job) {
        return;
    }
    in_background(
        this,
        [job, shown = view()] {
            const Figure figure = figure_of(*job, shown);
            return Copied{figure.image(job->settings.dpi), figure.svg(), figure.pdf()};
        },
        [this](const Copied& copied) {
            auto* formats = new QMimeData;
            formats->setImageData(copied.image);
            formats->setData("image/svg+xml", copied.svg);
            formats->setData("application/pdf", copied.pdf);
            QGuiApplication::clipboard()->setMimeData(formats);
            tell("Copied, as an image, SVG and PDF.", "good");
        },
        [this](const QString& error) { tell(sentence(error), "error"); });
}

}  // namespace graphstep
