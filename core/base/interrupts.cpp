#include "core/base/interrupts.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace graphstep {
namespace {

std::atomic<bool> interrupt_arrived = false;

}  // namespace

void defer_interrupts() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        // A signal that the caller ignores, as nohup does, stays ignored.
        if (std::signal(signal, [](int /*signal*/) { interrupt_arrived = true; }) == SIG_IGN) {
            std::signal(signal, SIG_IGN);
        }
    }
}

bool interrupted() {
    return interrupt_arrived;
}

}  // namespace graphstep
