#include <QMenuBar>
#include <QMessageBox>

#include "core/base/installation.h"
#include "views/commands/shortcut_sheet.h"
#include "views/help/manual_window.h"
#include "views/theme/widgets.h"
#include "views/window/menus/menus.h"

namespace graphstep {

void Menus::build_help_menu() {
    QMenu* menu = parts_.window.menuBar()->addMenu("&Help");
    add_action(
        menu, "manual", "&Manual", Qt::SHIFT | Qt::Key_F1,
        [this] { (new ManualWindow(&parts_.window))->show(); }, Needs::nothing);
    add_action(
        menu, "shortcuts", "&Keyboard Shortcuts", {}, [this] { (new ShortcutSheet(&parts_.window))->open(); },
        Needs::nothing)
        ->setShortcuts({Qt::Key_F1, Qt::Key_Question});
    add_action(
        menu, "about", "&About graphstep", {},
        [this] {
            QMessageBox::about(
                &parts_.window, "About graphstep",
                qt("graphstep " + version() + "\nA debugger for captured and replayed PyTorch execution."));
        },
        Needs::nothing);
}

}  // namespace graphstep
