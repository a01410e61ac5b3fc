#include "views/start/recent.h"

#include <QFileInfo>
#include <QJsonDocument>
#include <QJsonObject>
#include <QSettings>

#include "core/base/overloaded.h"
#include "core/trace/json.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr std::size_t most_recent_entries = 12;
/// A file is stored as its absolute path, and the others as JSON after one of these words.
constexpr QLatin1StringView target_word("target ");
constexpr QLatin1StringView launch_word("launch ");

QString stored_text(const Recent& entry) {
    return std::visit(Overloaded{[](const QString& path) { return QFileInfo(path).absoluteFilePath(); },
                                 [](const CheckOptions& options) {
                                     return QString(target_word + QString::fromStdString(json_text(options)));
                                 },
                                 [](const Launch& launch) {
                                     return QString(launch_word + QJsonDocument(QJsonObject::fromVariantMap(
                                                                                    launch.fields()))
                                                                      .toJson(QJsonDocument::Compact));
                                 }},
                      entry);
}

Recent parse_entry(const QString& text) {
    if (text.startsWith(target_word)) {
        return parse_json(text.sliced(target_word.size()).toStdString()).get<CheckOptions>();
    }
    if (text.startsWith(launch_word)) {
        return Launch::of_fields(
            QJsonDocument::fromJson(text.sliced(launch_word.size()).toUtf8()).object().toVariantMap());
    }
    return text;
}

QString on_host(const QString& host, const QString& folder) {
    return host.isEmpty() ? folder : host + ":" + folder;
}

}  // namespace

std::vector<Recent> recent_entries() {
    std::vector<Recent> entries;
    for (const QString& text : QSettings().value("recent_files").toStringList()) {
        try {
            entries.push_back(parse_entry(text));
        } catch (const std::exception& error) {
            spdlog::warn("a recent entry in the settings is damaged: {}", error.what());
        }
    }
    return entries;
}

void add_recent(const Recent& entry) {
    QStringList texts{stored_text(entry)};
    const Recent added = parse_entry(texts.front());
    for (const Recent& older : recent_entries()) {
        if (std::cmp_less(texts.size(), most_recent_entries) &&
            (title_of(older) != title_of(added) || detail_of(older) != detail_of(added))) {
            texts.append(stored_text(older));
        }
    }
    QSettings().setValue("recent_files", texts);
}

CheckOptions last_capture_options() {
    for (const Recent& entry : recent_entries()) {
        if (const auto* options = std::get_if<CheckOptions>(&entry)) {
            return *options;
        }
    }
    return {};
}

QString title_of(const Recent& entry) {
    return std::visit(
        Overloaded{[](const QString& path) { return QFileInfo(path).fileName(); },
                   [](const CheckOptions& options) { return QString("Capture " + qt_line(options.target)); },
                   [](const Launch& launch) { return QString("Run " + launch.arguments.simplified()); }},
        entry);
}

QString detail_of(const Recent& entry) {
    return std::visit(Overloaded{[](const QString& path) { return QFileInfo(path).path(); },
                                 [](const CheckOptions& options) {
                                     return on_host(qt_line(options.remote.host), qt_line(options.folder));
                                 },
                                 [](const Launch& launch) { return on_host(launch.host, launch.folder); }},
                      entry);
}

}  // namespace graphstep
