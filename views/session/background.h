#pragma once

#include <QCoreApplication>
#include <QPointer>
#include <QThreadPool>

#include <functional>
#include <memory>

namespace graphstep {

/// Has room for jobs that only wait for an engine. Wait for it before the application object goes.
QThreadPool& background_pool();

/// A function that any thread may call, and that runs `action` on the UI thread if `context` still exists.
template <typename Value>
std::function<void(Value)> on_ui_thread(QObject* context, std::function<void(Value)> action) {
    return [alive = QPointer(context), action = std::move(action)](Value value) {
        QMetaObject::invokeMethod(
            QCoreApplication::instance(),
            [alive, action, kept = std::move(value)]() mutable {
                if (alive) {
                    action(std::move(kept));
                }
            },
            Qt::QueuedConnection);
    };
}

/// Runs `work` on another thread. Its result goes to `done`, or its error to `failed`, on the UI thread.
template <typename Work, typename Done>
void in_background(QObject* context, Work work, Done done, std::function<void(QString)> failed) {
    using Result = std::invoke_result_t<Work>;
    background_pool().start([work = std::move(work), done = on_ui_thread<Result>(context, std::move(done)),
                             failed = on_ui_thread<QString>(context, std::move(failed))] {
        try {
            done(work());
        } catch (const std::exception& error) {
            failed(QString::fromUtf8(error.what()));
        }
    });
}

}  // namespace graphstep
