#include "views/session/background.h"

namespace graphstep {

QThreadPool& background_pool() {
    constexpr int threads = 8;
    static QThreadPool* const pool = [] {
        auto* made = new QThreadPool;
        made->setMaxThreadCount(threads);
        return made;
    }();
    return *pool;
}

}  // namespace graphstep
