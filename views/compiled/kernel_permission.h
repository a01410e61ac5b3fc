#pragma once

#include <QFrame>

#include "views/session/session.h"

namespace graphstep {

/// Asks whether the compiled kernels of the capture and its reference may run. It is hidden unless that is
/// open.
class KernelPermissionBar : public QFrame {
public:
    explicit KernelPermissionBar(Session& session);
    void set_capture_in_front(bool is_in_front);

private:
    void refresh();

    Session& session_;
    bool is_in_front_ = false;
};

}  // namespace graphstep
