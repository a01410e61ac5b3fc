// Inputs with which the fuzzer broke something, and which have no better home.

#include <gtest/gtest.h>

#include "core/analysis/operands.h"

namespace graphstep {
namespace {

TEST(FuzzFinds, ACaptureWithoutOpsHasNoOperands) {
    const Capture capture;
    EXPECT_TRUE(operands_of(capture.symbols, capture.main(), build_outline(capture)[Outline::root]).empty());
}

}  // namespace
}  // namespace graphstep
