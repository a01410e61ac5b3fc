#include "views/capture/capture_dialog.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QSpinBox>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "views/capture/rank_fields.h"
#include "views/host/host_field.h"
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
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    start_button_ = buttons->addButton("Capture", QDialogButtonBox::AcceptRole);
    buttons->button(QDialogButtonBox::Cancel)->setAutoDefault(false);
    start_button_->setDefault(true);
    connect(buttons, &QDialogButtonBox::accepted, this, &CaptureDialog::start);
    connect(buttons, &QDialogButtonBox::rejected, this, &CaptureDialog::reject);

    QVBoxLayout* layout = column(this, 16, 10);
    for (QWidget* part : std::initializer_list<QWidget*>{form_, status_, progress_, buttons}) {
        layout->addWidget(part);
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

    auto* widget = new QWidget;
    auto* form = new QFormLayout(widget);
    form->setContentsMargins({});
    form->addRow("Function", target_row);
    form->addRow("", plain_label("It returns (model, args) or (model, args, kwargs).", "muted"));
    form->addRow("Inputs", inputs_);
    form->addRow("Device", device_);
    form->addRow("Calls", calls_row);
    form->addRow("Training", train_);
    form->addRow("Speed", speed_row);
    form->addRow("Ranks", ranks_);
    form->addRow("Host", host_);
    form->addRow("Folder", folder_);
    form->addRow("Python", python_);
    return widget;
}

void CaptureDialog::browse() {
    auto* chooser = new QFileDialog(this, "Choose the Model's File", folder_->text(), "Python (*.py)");
    chooser->setAttribute(Qt::WA_DeleteOnClose);
    chooser->setFileMode(QFileDialog::ExistingFile);
    connect(chooser, &QFileDialog::fileSelected, this, [this](const QString& file) {
        target_->setText(file + ":make");
        target_->setFocus();
        target_->setSelection(static_cast<int>(file.size()) + 1, 4);
    });
    chooser->open();
}

std::string CaptureDialog::python() const {
    return text_of(python_).empty() ? default_python() : text_of(python_);
}

Host CaptureDialog::host() const {
    return text_of(host_).empty() ? Host() : Host{text_of(host_), text_of(python_), text_of(folder_)};
}

void CaptureDialog::start() {
    if (text_of(target_).empty()) {
        show_form("Name the function that builds the model.");
        return;
    }
    options_ = {.target = text_of(target_),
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
                .rank = ranks_->rank()};
    try {
        job_ = std::make_unique<CaptureJob>(options_, python(), host());
    } catch (const InputError& error) {
        show_form(qt(error.what()));
        return;
    }
    connect(job_.get(), &CaptureJob::progressed, this, &CaptureDialog::show_progress);
    connect(job_.get(), &CaptureJob::printed, this, &CaptureDialog::printed);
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
