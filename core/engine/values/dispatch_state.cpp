#include "core/engine/values/dispatch_state.h"

#include <ATen/autocast_mode.h>

#include "core/engine/values/names.h"

namespace graphstep {
namespace {

/// Other threads may be reading the setting, so it is written only to change it.
void set_onednn(bool enabled) {
    if (at::globalContext().userEnabledMkldnn() != enabled) {
        at::globalContext().setUserEnabledMkldnn(enabled);
    }
}

}  // namespace

DirectDispatch::DirectDispatch()
    : keys_(c10::default_included_set, c10::default_excluded_set | c10::autocast_dispatch_keyset |
                                           c10::autograd_dispatch_keyset_with_ADInplaceOrView) {}

OpModes current_modes(c10::DeviceType device) {
    OpModes modes{c10::GradMode::is_enabled(), at::globalContext().userEnabledMkldnn()};
    if (at::autocast::is_autocast_enabled(device)) {
        modes.autocast = dtype_name(at::autocast::get_autocast_dtype(device));
    }
    return modes;
}

ModeScope::ModeScope(const OpModes& modes, c10::DeviceType device)
    : device_(device), onednn_was_enabled_(at::globalContext().userEnabledMkldnn()) {
    if (!modes.autocast.empty()) {
        earlier_autocast_dtype_ = at::autocast::get_autocast_dtype(device_);
        at::autocast::set_autocast_dtype(device_, dtype_named(modes.autocast));
        at::autocast::set_autocast_enabled(device_, true);
    }
    c10::GradMode::set_enabled(modes.grad_enabled);
    set_onednn(modes.onednn_enabled);
}

ModeScope::~ModeScope() {
    set_onednn(onednn_was_enabled_);
    c10::GradMode::set_enabled(false);
    if (earlier_autocast_dtype_) {
        at::autocast::set_autocast_enabled(device_, false);
        at::autocast::set_autocast_dtype(device_, *earlier_autocast_dtype_);
    }
}

}  // namespace graphstep
