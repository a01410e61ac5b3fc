#pragma once

#include <QLineEdit>

#include <array>

namespace graphstep {

/// Where a dialog's work is done. While it names a host, the fields for the interpreter and the folder are
/// that host's, and begin as they were last used there.
class HostField : public QLineEdit {
public:
    /// The two fields are filled in for `name`. `local` is what they are to hold if it is cleared.
    HostField(const QString& name, QLineEdit* python, QLineEdit* folder, std::array<QString, 2> local);

    QString name() const { return text().trimmed(); }
    /// Has a button that browses this machine's files disabled while there is a host.
    void disable_for_hosts(QWidget* widget);
    void remember() const;

private:
    void follow_name();
    void show_placeholders();

    std::array<QLineEdit*, 2> fields_;
    std::array<QString, 2> local_texts_;
    std::array<QString, 2> local_placeholders_;
    bool names_host_;
};

}  // namespace graphstep
