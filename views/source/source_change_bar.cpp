#include "views/source/source_change_bar.h"

#include <QFile>
#include <QFileInfo>
#include <QToolButton>

#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int poll_ms = 1000;
constexpr qint64 largest_source = 4'000'000;

bool has_lines(const QByteArray& text, const SourceExcerpt& excerpt) {
    const QList<QByteArray> lines = text.split('\n');
    return std::ranges::all_of(excerpt, [&](const auto& line) {
        return QString::fromUtf8(lines.value(line.first - 1)).section('\r', 0, 0) ==
               QString::fromUtf8(QByteArray::fromStdString(line.second));
    });
}

}  // namespace

SourceChangeBar::SourceChangeBar(Session& session) : session_(session), message_(paragraph()) {
    setProperty("tone", "caution");
    message_->setObjectName("source_changed");
    QHBoxLayout* layout = row(this, 3, 10);
    layout->setContentsMargins(8, 2, 8, 2);
    layout->addWidget(message_, 1);
    connect(&session, &Session::document_changed, this, &SourceChangeBar::list_files);
    connect(&poll_, &QTimer::timeout, this, &SourceChangeBar::check);
    hide();
}

void SourceChangeBar::add_button(QAction* action) {
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    button->setToolButtonStyle(Qt::ToolButtonTextOnly);
    layout()->addWidget(button);
}

void SourceChangeBar::set_capture_in_front(bool is_in_front) {
    is_in_front_ = is_in_front;
    setVisible(is_in_front && !message_->text().isEmpty());
}

void SourceChangeBar::list_files() {
    files_.clear();
    if (const DocumentPtr& document = session_.document();
        document && document->capture.options.remote.host.empty()) {
        for (const auto& [file, excerpt] : document->capture.sources) {
            if (!excerpt.empty() && is_own_code({file})) {
                files_[file];
            }
        }
    }
    files_.empty() ? poll_.stop() : poll_.start(poll_ms);
    check();
}

void SourceChangeBar::check() {
    QStringList changed;
    for (auto& [path, known] : files_) {
        const QFileInfo now(qt_path(path));
        if (QFile file(now.filePath()); now.isFile() && now.size() <= largest_source &&
                                        now.lastModified() != known.modified &&
                                        file.open(QIODevice::ReadOnly)) {
            const QByteArray text = file.read(largest_source);
            const bool fits = has_lines(text, session_.document()->capture.sources.at(path));
            known.modified = now.lastModified();
            known.text = known.text || !fits ? known.text : text;
            known.has_changed = text != known.text;
        }
        if (known.has_changed) {
            changed.append(now.fileName());
        }
    }
    message_->setText(changed.isEmpty() ? QString()
                                        : QString("%1 %2 changed since this capture. The verdict, the values "
                                                  "and the source shown are from before.")
                                              .arg(changed.join(", "), changed.size() == 1 ? "has" : "have"));
    set_capture_in_front(is_in_front_);
}

}  // namespace graphstep
