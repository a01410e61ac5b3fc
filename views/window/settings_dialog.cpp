#include "views/window/settings_dialog.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QSpinBox>

#include "core/base/installation.h"
#include "views/theme/widgets.h"

namespace graphstep {

SettingsDialog::SettingsDialog(Session& session, QWidget* parent) : QDialog(parent) {
    constexpr std::int64_t megabyte = 1'000'000;
    ReplayEngine& engine = session.engine();
    setWindowTitle("Settings");
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(560);
    QStringList modules;
    std::ranges::transform(engine.settings.imports, std::back_inserter(modules), qt_path);
    auto* python = new QLineEdit(
        engine.settings.python == default_python() ? QString() : qt_path(engine.settings.python));
    python->setPlaceholderText(qt_path(default_python()));
    auto* imports = new QLineEdit(modules.join(", "));
    imports->setPlaceholderText("torchvision, my_ops.py");
    auto* editor = new QLineEdit(settings::editor());
    editor->setPlaceholderText("code -g {file}:{line}");
    auto* budget = new QSpinBox;
    budget->setObjectName("checkpoint_budget");
    budget->setRange(0, 10'000'000);
    budget->setSingleStep(250);
    budget->setSuffix(" MB");
    budget->setValue(static_cast<int>(settings::checkpoint_budget() / megabyte));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);

    auto* form = new QFormLayout(this);
    form->addRow("Python", python);
    form->addRow("Import", imports);
    form->addRow(
        "",
        plain_label("Modules that register custom ops. They are imported until the window closes.", "muted"));
    form->addRow("Editor", editor);
    form->addRow("Checkpoints", budget);
    form->addRow(
        "", plain_label("Memory that makes stepping back quick. The values do not depend on it.", "muted"));
    form->addRow(buttons);

    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(buttons, &QDialogButtonBox::accepted, this,
            [this, &session, &engine, python, imports, editor, budget] {
                const QString interpreter = python->text().trimmed();
                EngineSettings chosen{interpreter.isEmpty() ? default_python()
                                                            : native_path(interpreter).string()};
                for (const QString& module : imports->text().split(',')) {
                    if (!module.trimmed().isEmpty()) {
                        chosen.imports.push_back(native_path(module.trimmed()));
                    }
                }
                settings::set_python(interpreter);
                settings::set_editor(editor->text().trimmed());
                settings::set_checkpoint_budget(budget->value() * megabyte);
                session.playback().set_budget(budget->value() * megabyte);
                if (chosen.python != engine.settings.python || chosen.imports != engine.settings.imports) {
                    engine.settings.python = chosen.python;
                    engine.settings.imports = chosen.imports;
                    engine.restart();
                }
                accept();
            });
}

}  // namespace graphstep
