#include "views/run/launch_dialog.h"

#include <QCheckBox>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QSpinBox>

#include <array>

#include "views/capture/rank_fields.h"
#include "views/host/host_field.h"
#include "views/notice/more_options.h"
#include "views/run/shell_words.h"
#include "views/theme/widgets.h"

namespace graphstep {

LaunchDialog::LaunchDialog(const Launch& launch, const QString& python, QWidget* parent)
    : QDialog(parent),
      interpreter_(line_edit("interpreter", launch.interpreter, python)),
      folder_(line_edit("folder", launch.folder, {})),
      host_(new HostField(launch.host, interpreter_, folder_, {python, QDir::currentPath()})),
      arguments_(line_edit("arguments", launch.arguments,
                           "python train.py --epochs 1, or torchrun --nproc-per-node 2 train.py")),
      variables_(line_edit("variables", launch.variables, "CUDA_VISIBLE_DEVICES=0 NAME=\"a value\"")),
      module_(line_edit("module", launch.module, "A class name or a path, to check its calls too")),
      function_(
          line_edit("function", launch.function, "The same for a function, such as Task.training_step")),
      keep_replays_(line_edit("keep_replays", launch.keep_replays,
                              "Besides the last and those that go wrong: 7,100-110, or all")),
      output_(line_edit("output_folder", launch.output, Launch().output)),
      warm_ups_(spin_box(launch.warm_ups, 1000, {})),
      retraces_(spin_box(launch.retraces, 1000, {})),
      ranks_(new RankFields(launch.world_size, launch.rank)),
      save_tensors_(new QCheckBox("Save weights and inputs, so that values can be shown")),
      emulate_(new QCheckBox("Use the virtual GPU if there is no real one")),
      more_(new MoreOptions),
      problem_(paragraph("error")) {
    setWindowTitle("Run a Program");
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(680);
    problem_->setObjectName("launch_problem");
    problem_->hide();
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    buttons->button(QDialogButtonBox::Cancel)->setAutoDefault(false);
    QPushButton* run = buttons->addButton("Run", QDialogButtonBox::AcceptRole);
    connect(buttons, &QDialogButtonBox::accepted, this, &LaunchDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &LaunchDialog::reject);

    QVBoxLayout* layout = column(this, 16, 10);
    layout->addLayout(build_form(launch));
    layout->addWidget(problem_);
    layout->addWidget(buttons);
    // What changes the run must not be out of sight.
    if (!(launch.host + launch.variables + launch.module + launch.function + launch.keep_replays).isEmpty() ||
        launch.world_size > 1 || !launch.save_tensors || !launch.emulate) {
        more_->unfold();
    }
    run->setDefault(true);
    arguments_->setFocus();
}

QLayout* LaunchDialog::build_form(const Launch& launch) {
    save_tensors_->setObjectName("save_tensors");
    save_tensors_->setChecked(launch.save_tensors);
    emulate_->setChecked(launch.emulate);
    warm_ups_->setPrefix("Warm-up calls: ");
    retraces_->setPrefix("Retraces: ");
    QHBoxLayout* calls = row(nullptr, 0, 6);
    for (QSpinBox* box : {warm_ups_, retraces_}) {
        calls->addWidget(box);
        const auto follow = [this, box] {
            box->setEnabled(!(module_->text() + function_->text()).trimmed().isEmpty());
        };
        follow();
        connect(module_, &QLineEdit::textChanged, box, follow);
        connect(function_, &QLineEdit::textChanged, box, follow);
    }

    auto* form = new QFormLayout;
    form->addRow("Command",
                 with_chooser(arguments_, false, [this](const QString& file) { use_script(file); }));
    form->addRow("", plain_label("As you would type it in a shell. $NAME and * stay as they are.", "muted"));
    form->addRow("Folder", with_chooser(folder_, true));
    form->addRow("Python", with_chooser(interpreter_, false));
    form->addRow(more_);
    QFormLayout& more = more_->form();
    more.addRow("Host", host_);
    more.addRow("Environment", variables_);
    more.addRow("Module", module_);
    more.addRow("Function", function_);
    more.addRow("Their calls", calls);
    more.addRow("Keep replays", keep_replays_);
    more.addRow("Ranks", ranks_);
    more.addRow("Output folder", with_chooser(output_, true));
    more.addRow("", save_tensors_);
    more.addRow("", emulate_);
    return form;
}

QLayout* LaunchDialog::with_chooser(QLineEdit* field, bool for_folder,
                                    std::function<void(const QString&)> chosen) {
    auto* button = new QPushButton("Browse…");
    button->setAutoDefault(false);
    if (field != output_) {
        host_->disable_for_hosts(button);
    }
    connect(button, &QPushButton::clicked, this, [this, field, for_folder, chosen = std::move(chosen)] {
        auto* chooser = new QFileDialog(this, for_folder ? "Choose a Folder" : "Choose a Program",
                                        entered().working_folder());
        chooser->setAttribute(Qt::WA_DeleteOnClose);
        chooser->setFileMode(for_folder ? QFileDialog::Directory : QFileDialog::ExistingFile);
        // A virtual environment's interpreter is a link, and works only under that name.
        chooser->setOption(QFileDialog::DontResolveSymlinks);
        connect(chooser, &QFileDialog::fileSelected, field, [field, chosen](const QString& path) {
            chosen ? chosen(path) : field->setText(path);
            field->setFocus();
        });
        chooser->open();
    });
    QHBoxLayout* both = row(nullptr, 0, 6);
    both->addWidget(field);
    both->addWidget(button);
    return both;
}

void LaunchDialog::use_script(const QString& file) {
    if (!file.startsWith(entered().working_folder() + '/')) {
        folder_->setText(QFileInfo(file).path());
    }
    arguments_->setText(
        join_shell_words({"python", QDir(entered().working_folder()).relativeFilePath(file)}) + ' ');
}

Launch LaunchDialog::entered() const {
    const auto or_default = [](const QLineEdit* field) {
        return field->text().trimmed().isEmpty() ? field->placeholderText() : field->text().trimmed();
    };
    const bool hosts_default = !host_->name().isEmpty() && interpreter_->text().trimmed().isEmpty();
    return {.interpreter = hosts_default ? qt(Host().interpreter()) : or_default(interpreter_),
            .folder = folder_->text().trimmed(),
            .arguments = arguments_->text(),
            .variables = variables_->text(),
            .module = module_->text().trimmed(),
            .function = function_->text().trimmed(),
            .output = or_default(output_),
            .warm_ups = warm_ups_->value(),
            .retraces = retraces_->value(),
            .save_tensors = save_tensors_->isChecked(),
            .emulate = emulate_->isChecked(),
            .world_size = ranks_->world_size(),
            .rank = ranks_->rank(),
            .host = host_->name(),
            .keep_replays = keep_replays_->text().trimmed()};
}

void LaunchDialog::accept() {
    const Launch launch = entered();
    if (const std::optional<Launch::Problem> problem = launch.problem()) {
        problem_->setText(problem->text);
        problem_->show();
        if (problem->field > Launch::Field::arguments) {
            more_->unfold();
        }
        std::array<QLineEdit*, 7>{interpreter_,  folder_, arguments_, variables_,
                                  keep_replays_, output_, host_}
            .at(static_cast<int>(problem->field))
            ->setFocus();
        return;
    }
    launch.remember();
    host_->remember();
    QDialog::accept();
    on_launch(launch);
}

}  // namespace graphstep
