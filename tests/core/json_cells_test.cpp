#include "core/io/json_cells.h"

#include <gtest/gtest.h>

#include <limits>

namespace graphstep {
namespace {

Argument::List every_kind_of_argument() {
    const Argument::List flat{{},
                              {true},
                              {std::numeric_limits<std::int64_t>::min()},
                              {2.0},
                              {1e300},
                              {std::numeric_limits<double>::infinity()},
                              {std::complex(1.0, -2.0)},
                              {std::string(R"(a,"]}\)")},
                              {Argument::Integers{}},
                              {Argument::Integers{-1, 0, 7}},
                              {TensorRef{}},
                              {TensorRef{3, true, false}},
                              {TensorRef{4, true, true}},
                              {TensorRef{5, false, true, 0.5}},
                              {WrappedNumber{std::int64_t{3}}},
                              {Named{Named::Kind::device, "cpu"}},
                              {GeneratorRef{}},
                              {ObjectRef{1, "[Packed"}},
                              {Argument::List{}}};
    Argument::List nested = flat;
    nested.push_back({flat});
    return nested;
}

TEST(JsonCells, AgreeWithTheJsonLibrary) {
    const Argument::List arguments = every_kind_of_argument();
    EXPECT_EQ(cell_text(arguments), json_text(arguments));
    for (const int indent : {-1, 2}) {
        Argument::List read;
        read_cell(json_text(arguments, indent), read);
        EXPECT_EQ(read, arguments);
    }
}

TEST(JsonCells, ThatAreNotWholeAreRefused) {
    const std::string whole = cell_text(every_kind_of_argument());
    for (std::size_t length = 0; length < whole.size(); ++length) {
        Argument::List read;
        EXPECT_THROW(read_cell(whole.substr(0, length), read), std::exception) << length;
    }
    for (const char* text : {"[1,]", "[1]2", "[,1]", "[1.5"}) {
        std::vector<std::int64_t> numbers;
        EXPECT_THROW(read_cell(text, numbers), std::exception) << text;
    }
}

}  // namespace
}  // namespace graphstep
