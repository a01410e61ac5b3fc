#pragma once

#include "views/window/file_opener.h"

namespace graphstep {

/// Captures a model from the window, and offers the way back to an engine that has died or is not connected.
class CaptureController : public QObject {
public:
    CaptureController(const WindowParts& parts, FileOpener& opener);

    /// Shows the capture dialog, already under way if `at_once`.
    void capture(const CheckOptions& options, bool at_once);

private:
    void follow_engine();
    void offer_connection();

    WindowParts parts_;
    FileOpener& opener_;
};

}  // namespace graphstep
