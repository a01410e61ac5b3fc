#pragma once

#include <QStringList>

#include <string>
#include <vector>

namespace graphstep {

/// How to start an engine.
struct EngineSettings {
    std::string python;
    /// Modules that register custom ops. They are never taken from a capture file.
    std::vector<std::string> imports;
};

/// What the window remembers between runs.
namespace settings {

QStringList recent_files();
void add_recent_file(const QString& path);
/// Empty for the default.
QString python();
void set_python(const QString& path);
/// A command with {file} and {line} in it; empty to look for a known editor.
QString editor();
void set_editor(const QString& command);
/// In bytes.
std::int64_t checkpoint_budget();
void set_checkpoint_budget(std::int64_t bytes);

}  // namespace settings
}  // namespace graphstep
