#pragma once

#include <QStringList>

#include <string>
#include <vector>

#include "core/protocol/host.h"

namespace graphstep {

/// How to start an engine.
struct EngineSettings {
    std::string python;
    /// Modules that register custom ops. They are never taken from a capture file.
    std::vector<std::string> imports;
    /// From `--host`: where every capture that is opened is replayed.
    Host host;
    /// Those that the user has chosen in this window, by the name that captures know them by. They are never
    /// taken from a capture file, nor remembered.
    std::map<std::string, Host> agreed_hosts;

    /// From `--run-kernels`. Otherwise the window asks for each capture.
    bool runs_kernels = false;

    /// Whether the user has asked for this interpreter on this host.
    bool allows(const std::string& host_name, const std::string& interpreter) const;
};

/// What the window remembers between runs.
namespace settings {

/// What `SessionKeeper` keeps for a target or a file. Only the most recent are kept, and an empty one is
/// removed.
QByteArray debugging_state(const QString& key);
void set_debugging_state(const QString& key, const QByteArray& state);
/// Empty for the default.
QString python();
void set_python(const QString& path);
/// A command with {file} and {line} in it; empty to look for a known editor.
QString editor();
void set_editor(const QString& command);
/// Empty if none is stored, or if it has been damaged, since Qt trusts what it restores.
QByteArray layout(const QString& name);
void set_layout(const QString& name, const QByteArray& state);
/// In bytes.
std::int64_t checkpoint_budget();
void set_checkpoint_budget(std::int64_t bytes);

}  // namespace settings
}  // namespace graphstep
