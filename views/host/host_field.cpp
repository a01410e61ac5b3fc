#include "views/host/host_field.h"

#include <QCompleter>
#include <QSettings>

namespace graphstep {
namespace {

/// By name, each one's interpreter and folder.
QVariantMap remembered_hosts() {
    return QSettings().value("hosts").toMap();
}

}  // namespace

HostField::HostField(const QString& name, QLineEdit* python, QLineEdit* folder, std::array<QString, 2> local)
    : QLineEdit(name),
      fields_{python, folder},
      local_texts_(std::move(local)),
      local_placeholders_{python->placeholderText(), folder->placeholderText()},
      names_host_(!name.isEmpty()) {
    setObjectName("host");
    setPlaceholderText("This machine; or user@box, reached with your ssh");
    setCompleter(new QCompleter(remembered_hosts().keys(), this));
    connect(this, &QLineEdit::textChanged, this, &HostField::follow_name);
    show_placeholders();
}

void HostField::follow_name() {
    const bool named_host = std::exchange(names_host_, !name().isEmpty());
    const QStringList used = remembered_hosts().value(name()).toStringList();
    for (int index = 0; index < 2; ++index) {
        if (names_host_ && !named_host) {
            local_texts_[index] = fields_[index]->text();
        }
        if (names_host_ != named_host || !used.isEmpty()) {
            fields_[index]->setText(names_host_ ? used.value(index) : local_texts_[index]);
        }
    }
    show_placeholders();
}

void HostField::show_placeholders() {
    fields_[0]->setPlaceholderText(names_host_
                                       ? "python3, or the path of the host's Python that has graphstep"
                                       : local_placeholders_[0]);
    fields_[1]->setPlaceholderText(names_host_ ? "The home folder on the host" : local_placeholders_[1]);
}

void HostField::disable_for_hosts(QWidget* widget) {
    widget->setDisabled(names_host_);
    connect(this, &QLineEdit::textChanged, widget, [this, widget] { widget->setDisabled(names_host_); });
}

void HostField::remember() const {
    if (names_host_) {
        QVariantMap hosts = remembered_hosts();
        hosts[name()] = QStringList{fields_[0]->text().trimmed(), fields_[1]->text().trimmed()};
        QSettings().setValue("hosts", hosts);
    }
}

}  // namespace graphstep
