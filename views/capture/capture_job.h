#pragma once

#include <atomic>

#include "views/session/document.h"
#include "views/session/engine_link.h"

namespace graphstep {

/// One check, in a fresh engine, into a temporary file. Destroying it cancels it.
class CaptureJob : public QObject {
    Q_OBJECT

public:
    /// On the host if there is one. Throws `InputError` if the interpreter, or ssh, cannot be started.
    CaptureJob(const CheckOptions& options, const std::string& python, const Host& host);
    ~CaptureJob() override;

    /// Null if the engine did not outlive the model.
    std::unique_ptr<EngineLink> take_engine();

Q_SIGNALS:
    void progressed(const QString& stage, double fraction);
    void printed(const QString& text);
    void finished(const graphstep::DocumentPtr& document);
    void refused(const QString& error);

private:
    std::unique_ptr<EngineLink> link_;
    std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace graphstep
