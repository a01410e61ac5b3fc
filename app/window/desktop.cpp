#include "app/window/desktop.h"

#include <QGuiApplication>

#include "core/base/installation.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

void default_to_systems(const char* variable, const char* path) {
    if (qEnvironmentVariableIsEmpty(variable) && std::filesystem::exists(path)) {
        qputenv(variable, path);
    }
}

}  // namespace

void prepare_desktop() {
    QGuiApplication::setDesktopFileName("graphstep");
    if (std::filesystem::exists(qt_plugins_folder())) {
        // The copied libraries would look for all these where they were copied from.
        QCoreApplication::setLibraryPaths({qt_path(qt_plugins_folder())});
        default_to_systems("FONTCONFIG_FILE", "/etc/fonts/fonts.conf");
        default_to_systems("XKB_CONFIG_ROOT", "/usr/share/X11/xkb");
        default_to_systems("XLOCALEDIR", "/usr/share/X11/locale");
    }
}

}  // namespace graphstep
