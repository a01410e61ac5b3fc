#include "views/capture/capture_dialog.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPointer>
#include <QProgressBar>
#include <QPushButton>
#include <QSpinBox>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/protocol/check_job.h"
#include "views/capture/definitions.h"
#include "views/capture/rank_fields.h"
#include "views/host/host_field.h"
#include "views/notice/more_options.h"
#include "views/output/output_view.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int progress_steps = 1000;

std::string text_of(const QLineEdit* edit) {
    return native_path(edit->text().trimmed());
}

}  // namespace

CaptureDialog::CaptureDialog(const CheckOptions& options, const std::string& python, QWidget* parent)
    : QDialog(parent), options_(options) {
    setWindowTitle("Capture a Model");
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(620);
    form_ = build_form(python);
    status_ = paragraph();
    status_->setObjectName("capture_status");
    progress_ = new QProgressBar;
    progress_->setTextVisible(false);
    progress_->setFixedHeight(8);
    output_ = new OutputView("capture_output", {});
    output_->setMinimumHeight(8 * fontMetrics().lineSpacing());
    output_->hide();
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    start_button_ = buttons->addButton("Capture", QDialogButtonBox::AcceptRole);
    buttons->button(QDialogButtonBox::Cancel)->setAutoDefault(false);
    start_button_->setDefault(true);
    connect(buttons, &QDialogButtonBox::accepted, this, &CaptureDialog::start);
    connect(buttons, &QDialogButtonBox::rejected, this, &CaptureDialog::reject);

    QVBoxLayout* layout = column(this, 16, 10);
    for (QWidget* part : std::initializer_list<QWidget*>{form_, status_, progress_, output_, buttons}) {
        layout->addWidget(part, part == output_ ? 1 : 0);
    }
    show_form({});
}

QWidget* CaptureDialog::build_form(const std::string& python) {
    target_ = line_edit("target", qt_path(options_.target), "model.py:make, or package.module:make");
    inputs_ =
        line_edit("inputs", qt_path(options_.inputs), "model.py:inputs; otherwise drawn from the example");
    const Remote& remote = options_.remote;
    const bool here = remote.host.empty();
    folder_ = line_edit("folder",
                        options_.folder.empty() && here ? QDir::currentPath() : qt_path(options_.folder), {});
    python_ = line_edit("python", qt_path(here ? python : remote.python), qt_path(default_python()));
    host_ = new HostField(qt_line(remote.host), python_, folder_, {qt_path(python), QDir::currentPath()});
    definitions_ = new QComboBox;
    definitions_->setObjectName("definitions");
    QStringList shapes;
    std::ranges::transform(options_.shapes, std::back_inserter(shapes), qt_line);
    shapes_ = line_edit("shapes", shapes.join(' '),
                        "For a class or a model alone: 1x3x224x224, or input_ids=1x16:int64");
    ranks_ = new RankFields(options_.world_size, options_.rank);
    device_ = new QComboBox;
    device_->setObjectName("device");
    device_->addItem("The GPU if there is one, else the CPU", "auto");
    device_->addItem("The GPU", "cuda");
    device_->addItem("The CPU", "cpu");
    device_->setCurrentIndex(std::max(device_->findData(qt(options_.device)), 0));
    train_ = new QCheckBox("Add a backward pass from the outputs");
    train_->setChecked(options_.train);
    warm_ups_ = spin_box(options_.warm_ups, 1000, {});
    warm_ups_->setPrefix("Warm-up calls: ");
    retraces_ = spin_box(options_.retraces, 1000, {});
    retraces_->setPrefix("Retraces: ");
    retraces_->setToolTip("Further calls after the capture, each compared with a replay.");
    timeout_ =
        spin_box(static_cast<int>(std::ceil(std::clamp(options_.timeout_s, 0.0, 1e6))), 1'000'000, " s");
    timeout_->setPrefix("Timeout per call: ");
    timeout_->setSpecialValueText("No timeout");

    timing_ = new QCheckBox("Time the model against its replay");
    timing_->setChecked(options_.timing);
    streams_ = spin_box(options_.streams, 9999, {});
    streams_->setPrefix("Streams: ");
    streams_->setSpecialValueText("Streams: no limit");
    QHBoxLayout* speed_row = row(nullptr, 0, 6);
    speed_row->addWidget(timing_);
    speed_row->addWidget(streams_, 1);

    auto* browse_button = new QPushButton("Browse…");
    browse_button->setAutoDefault(false);
    host_->disable_for_hosts(browse_button);
    connect(browse_button, &QPushButton::clicked, this, &CaptureDialog::browse);
    QHBoxLayout* target_row = row(nullptr, 0, 6);
    target_row->addWidget(target_);
    target_row->addWidget(browse_button);
    QHBoxLayout* calls_row = row(nullptr, 0, 6);
    for (QWidget* box : {warm_ups_, retraces_, timeout_}) {
        calls_row->addWidget(box);
    }

    auto* form = new QFormLayout;
    form->addRow("Model", target_row);
    form->addRow("", definitions_);
    form->addRow("", plain_label("A function returns (model, args) or (model, args, kwargs).", "muted"));
    form->addRow("Input shapes", shapes_);
    form->addRow("Folder", folder_);
    form->addRow("Training", train_);
    auto* more = new MoreOptions;
    more->form().addRow("Inputs", inputs_);
    more->form().addRow("Device", device_);
    more->form().addRow("Calls", calls_row);
    more->form().addRow("Speed", speed_row);
    more->form().addRow("Ranks", ranks_);
    more->form().addRow("Host", host_);
    more->form().addRow("Python", python_);
    auto* widget = new QWidget;
    QVBoxLayout* layout = column(widget, 0, 8);
    layout->addLayout(form);
    layout->addWidget(more);
    // What changes where or on what the model runs must not be out of sight.
    if (!here || options_.world_size > 1 || !options_.inputs.empty()) {
        more->unfold();
    }

    for (const QLineEdit* field : std::initializer_list<QLineEdit*>{target_, folder_, host_}) {
        connect(field, &QLineEdit::textChanged, this, &CaptureDialog::list_definitions);
    }
    connect(definitions_, &QComboBox::activated, this, [this] {
        (definitions_->currentText().startsWith("class ") ? shapes_ : target_)->setFocus();
        target_->setText(definitions_->currentData().toString());
    });
    list_definitions();
    return widget;
}

void CaptureDialog::list_definitions() {
    const QString file = target_->text().trimmed().section(".py", 0, -2) + ".py";
    definitions_->clear();
    for (const Definition& found :
         host() ? QList<Definition>() : definitions_in(QDir(folder_->text().trimmed()).filePath(file))) {
        definitions_->addItem(found.is_module_class ? "class " + found.name : found.name + "()",
                              file + ":" + found.name);
    }
    definitions_->setPlaceholderText(definitions_->count() > 0 ? "Choose a function or a module class"
                                                               : "The file's functions and module classes");
    definitions_->setEnabled(definitions_->count() > 0);
    definitions_->setCurrentIndex(definitions_->findData(qt_path(with_default_function(text_of(target_)))));
}

void CaptureDialog::browse() {
    auto* chooser = new QFileDialog(this, "Choose the Model's File", folder_->text(), "Python (*.py)");
    chooser->setAttribute(Qt::WA_DeleteOnClose);
    chooser->setFileMode(QFileDialog::ExistingFile);
    connect(chooser, &QFileDialog::fileSelected, this, [this](const QString& file) {
        folder_->setText(QFileInfo(file).path());
        target_->setText(QFileInfo(file).fileName() + ":" + definitions_in(file).value(0, {"make"}).name);
        definitions_->setFocus();
    });
    chooser->open();
}

std::string CaptureDialog::python() const {
    return text_of(python_).empty() ? default_python() : text_of(python_);
}

Host CaptureDialog::host() const {
    return text_of(host_).empty() ? Host() : Host{text_of(host_), text_of(python_), text_of(folder_)};
}

CheckOptions CaptureDialog::entered() const {
    CheckOptions options{.target = with_default_function(text_of(target_)),
                         .inputs = text_of(inputs_),
                         .folder = text_of(folder_),
                         .device = device_->currentData().toString().toStdString(),
                         .train = train_->isChecked(),
                         .warm_ups = warm_ups_->value(),
                         .retraces = retraces_->value(),
                         .timeout_s = static_cast<double>(timeout_->value()),
                         .streams = streams_->value(),
                         .timing = timing_->isChecked(),
                         .world_size = ranks_->world_size(),
                         .rank = ranks_->rank(),
                         .remote = {host().name, host().python}};
    std::ranges::transform(shapes_->text().simplified().split(' ', Qt::SkipEmptyParts),
                           std::back_inserter(options.shapes), &QString::toStdString);
    return options;
}

void CaptureDialog::start() {
    if (text_of(target_).empty()) {
        return show_form("Name the file of the model.");
    }
    confirm(entered(), [self = QPointer(this)] { self && self->isVisible() ? self->start_job() : void(); });
}

void CaptureDialog::start_job() {
    options_ = entered();
    options_.remote = {};
    try {
        job_ = std::make_unique<CaptureJob>(options_, python(), host());
    } catch (const InputError& error) {
        show_form(qt(error.what()));
        return;
    }
    connect(job_.get(), &CaptureJob::progressed, this, &CaptureDialog::show_progress);
    output_->clear_text();
    connect(job_.get(), &CaptureJob::printed, this, [this](const QString& text) {
        output_->append_text(text);
        output_->show();
        Q_EMIT printed(text);
    });
    connect(job_.get(), &CaptureJob::refused, this, &CaptureDialog::show_form);
    connect(job_.get(), &CaptureJob::finished, this, [this](const DocumentPtr& document) {
        host_->remember();
        Q_EMIT captured(document);
        accept();
    });
    show_progress(host() ? "Connecting to " + host_->name() : "Starting PyTorch", -1);
}

void CaptureDialog::reject() {
    job_.reset();
    QDialog::reject();
}

void CaptureDialog::show_progress(const QString& stage, double fraction) {
    form_->setEnabled(false);
    start_button_->setEnabled(false);
    restyle(status_, "role", "");
    status_->setText(stage + "…");
    status_->show();
    progress_->setRange(0, fraction < 0 ? 0 : progress_steps);
    progress_->setValue(static_cast<int>(fraction * progress_steps));
    progress_->show();
}

void CaptureDialog::show_form(const QString& error) {
    form_->setEnabled(true);
    start_button_->setEnabled(true);
    restyle(status_, "role", "error");
    status_->setText(error);
    status_->setVisible(!error.isEmpty());
    progress_->hide();
    target_->setFocus();
}

}  // namespace graphstep
