#pragma once

namespace graphstep {

/// From now on the ops of every thread go to the current `DeviceWatch`'s log, if there is one.
void log_every_op();

}  // namespace graphstep
