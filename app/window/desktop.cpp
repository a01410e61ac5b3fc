#include "app/window/desktop.h"

#include <QGuiApplication>

#include "core/base/installation.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

void set_if_unset(const char* variable, const std::filesystem::path& path) {
    if (qEnvironmentVariableIsEmpty(variable) && std::filesystem::exists(path)) {
        qputenv(variable, path.c_str());
    }
}

}  // namespace

void prepare_desktop() {
    QGuiApplication::setDesktopFileName("graphstep");
    if (std::filesystem::exists(qt_plugins_folder())) {
        // The copied libraries would look for all these where they were copied from.
        QCoreApplication::setLibraryPaths({qt_path(qt_plugins_folder())});
        set_if_unset("FONTCONFIG_FILE", "/etc/fonts/fonts.conf");
        set_if_unset("FONTCONFIG_FILE", qt_plugins_folder().parent_path() / "fonts/fonts.conf");
        set_if_unset("XKB_CONFIG_ROOT", "/usr/share/X11/xkb");
        set_if_unset("XLOCALEDIR", "/usr/share/X11/locale");
    }
}

}  // namespace graphstep
