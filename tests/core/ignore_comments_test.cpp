#include "core/acceptance/ignore_comments.h"

#include <gtest/gtest.h>

namespace graphstep {
namespace {

std::string covered_lines(std::string_view text) {
    std::string lines;
    for (const IgnoreComment& comment : PythonSource(text).comments) {
        lines += std::to_string(comment.first_line) + "-" + std::to_string(comment.last_line);
        for (const std::string& rule : comment.rules) {
            lines += " " + rule;
        }
    }
    return lines;
}

TEST(IgnoreComments, CoverTheirWholeStatementOrTheNext) {
    EXPECT_EQ(covered_lines("a\nb  # noqa  #graphstep:ignore[x , y] since\nc"), "2-2 x y");
    EXPECT_EQ(covered_lines("f(\r\n ')',\r\n)  # graphstep: ignore[x]\r\nc"), "1-3 x");
    EXPECT_EQ(covered_lines("\xEF\xBB\xBF# graphstep: ignore[x]\r\ra = \\\r 1\rb"), "3-4 x");
    EXPECT_EQ(covered_lines("a  # graphstep: ignore"), "1-1");
}

TEST(IgnoreComments, AreNotFoundInStrings) {
    EXPECT_EQ(covered_lines("a = '\\' # graphstep: ignore[x]'\n\"\"\"\n# graphstep: ignore[x]\n\"\"\""), "");
}

TEST(IgnoreComments, CodeLosesItsSpacesButNotThoseOfItsStrings) {
    EXPECT_EQ(PythonSource("\ty = f( 'a # b' )  # why").code_at(1), "y=f('a # b')");
}

}  // namespace
}  // namespace graphstep
