#include "views/host/connect_dialog.h"

#include "core/base/error.h"
#include "views/notice/prompt_dialog.h"
#include "views/theme/widgets.h"

namespace graphstep {

QDialog* ask_to_connect(ReplayEngine& engine, const CheckOptions& options, QWidget* parent) {
    const Host offered =
        engine.host() ? engine.host() : Host{options.remote.host, options.remote.python, options.folder};
    auto* dialog = new PromptDialog(
        "Connect to a Host",
        "Your ssh will log in to this host and run this interpreter there. A capture can name anything, so "
        "read them first.",
        {{"Host", qt_line(offered.name)},
         {"Python", qt_line(offered.python)},
         {"Folder", qt_line(offered.folder)}},
        parent);
    dialog->on_submit = [&engine, dialog, named = options.remote.host](const QStringList& texts) {
        const auto field = [&](int index) { return native_path(texts[index].trimmed()).string(); };
        const Host chosen{field(0), field(1), field(2)};
        try {
            require_usable(chosen);
        } catch (const InputError& error) {
            return dialog->finish(qt(error.what()));
        }
        engine.settings.agreed_hosts[named] = chosen;
        engine.restart();
        dialog->finish({});
    };
    dialog->open();
    return dialog;
}

}  // namespace graphstep
