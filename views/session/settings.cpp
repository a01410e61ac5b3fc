#include "views/session/settings.h"

#include <QCryptographicHash>
#include <QSettings>

#include "core/protocol/scenario.h"

namespace graphstep {

bool EngineSettings::allows(const std::string& host_name, const std::string& interpreter) const {
    const auto matches = [&](const Host& one) {
        return one.name == host_name && one.interpreter() == interpreter;
    };
    return matches(host) ||
           std::ranges::any_of(agreed_hosts, [&](const auto& entry) { return matches(entry.second); });
}

}  // namespace graphstep

namespace graphstep::settings {

namespace {

QByteArray seal_of(const QByteArray& state) {
    return QCryptographicHash::hash(state, QCryptographicHash::Sha1);
}

QString state_name(const QString& key) {
    return "debugging/" + QString::fromLatin1(seal_of(key.toUtf8()).toHex());
}

}  // namespace

QByteArray layout(const QString& name) {
    const QByteArray stored = QByteArray::fromBase64(QSettings().value("layout/" + name).toByteArray());
    const QByteArray state = stored.mid(seal_of({}).size());
    return stored.startsWith(seal_of(state)) ? state : QByteArray();
}

void set_layout(const QString& name, const QByteArray& state) {
    QSettings().setValue("layout/" + name, QString::fromLatin1((seal_of(state) + state).toBase64()));
}

QByteArray debugging_state(const QString& key) {
    return QSettings().value(state_name(key)).toString().toUtf8();
}

void set_debugging_state(const QString& key, const QByteArray& state) {
    constexpr int most_states = 100;
    QSettings stored;
    QStringList newest_first = stored.value("debugging/order").toStringList();
    newest_first.removeAll(state_name(key));
    stored.remove(state_name(key));
    if (!state.isEmpty()) {
        newest_first.prepend(state_name(key));
        stored.setValue(state_name(key), QString::fromUtf8(state));
    }
    while (newest_first.size() > most_states) {
        stored.remove(newest_first.takeLast());
    }
    stored.setValue("debugging/order", newest_first);
}

QString python() {
    return QSettings().value("python").toString();
}

void set_python(const QString& path) {
    QSettings().setValue("python", path);
}

QString editor() {
    return QSettings().value("editor").toString();
}

void set_editor(const QString& command) {
    QSettings().setValue("editor", command);
}

std::int64_t checkpoint_budget() {
    return QSettings().value("checkpoint_budget", qint64{default_budget_bytes}).toLongLong();
}

void set_checkpoint_budget(std::int64_t bytes) {
    QSettings().setValue("checkpoint_budget", qint64{bytes});
}

}  // namespace graphstep::settings
