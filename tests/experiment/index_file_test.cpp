#include "experiment/config/index_file.h"

#include "core/support/text.h"
#include "experiment/config/npy_file.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::uint32_t> indices_in(const std::string& bytes) { return parse_index_table(bytes, "i").entries; }

std::string index_error(const std::string& bytes) {
  return input_error([&] { return parse_index_table(bytes, "i"); });
}

TEST(IndexText, IsReadAsPeopleSaveIt) {
  for (const char* text : {
           "100\n7\n5200\n30000",
           "\ufeff100\r\n7\r\n5200\r\n30000\r\n",
           "####\n# picks\n####\n100;7\t5200 #next\n30000,#last one\n",
           "100,7,5200,30000",
           "1.000000000000000000e+02 7.000000000000000000e+00\n5.200000000000000000e+03 3.000000000000000000e+04\n",
           "100.000\n7.000\n5200.000\n30000.000\n",
           "0x64 +7 5200 3e4",
           // Spreadsheets.
           "100,7\n\"5,200\",\"30,000\"\n",
           R"("100,00";="7";"5.200,00";"30,000.00")",
           "100\n7\n5\u202f200\n30'000\n",
           "sep=;\nSome picks;;\n;;\nIndex;;\n100;;\n7;;\n5200;;\n30000;;\n",
           ",100\n,7\n,5200\n,30000\n",
           // pandas and R.
           ",0\n0,100\n1,7\n2,5200\n3,30000\n",
           ",0,1\n0,100,7\n1,5200,30000\n",
           "\t0\n3\t100\n0\t7\n2\t5200\n1\t30000\n",
           ",pick\n0,100.0\n1,7.0\n2,\n3,5200.0\n4,30000.0\n",
           "\"\",\"x\"\n\"1\",100\n\"2\",7\n\"3\",5200\n\"4\",30000\n",
           "pick\n100\n7\n5200\n30000\n",
           // Printed by Python.
           "[[  100     7]\n [ 5200 30000]]",
           "array([  100,     7,  5200, 30000], dtype=int32)",
           "tensor([100, 7,\n 5200, 30000], device='cuda:0',\n dtype=torch.int32)",
           "[np.int64(100), np.int64(7), np.int64(5200), np.int64(30000)]",
           "['100', '7', '5200', '30000']",
           "\"100,7,5200,30000\"",
       }) {
    EXPECT_THAT(indices_in(text), ElementsAre(100, 7, 5200, 30000)) << text;
  }
  std::string wide = "\xff\xfe";
  for (const char c : std::string_view("1\n20\n")) wide += {c, '\0'};
  EXPECT_THAT(indices_in(wide), ElementsAre(1, 20));
}

TEST(IndexText, ThatOnlyLooksLikeThousandsOrRowNumbersIsAList) {
  EXPECT_THAT(indices_in("100,520,300"), ElementsAre(100, 520, 300));
  EXPECT_THAT(indices_in("7,64,100"), ElementsAre(7, 64, 100));
  EXPECT_THAT(indices_in("102,400\n7,9\n"), ElementsAre(102, 400, 7, 9));
  EXPECT_THAT(indices_in("102, 400\n204, 800\n"), ElementsAre(102, 400, 204, 800));
  EXPECT_THAT(indices_in("[102,400\n204,800]"), ElementsAre(102, 400, 204, 800));
  EXPECT_THAT(indices_in("[[0,9],\n[1,8]]"), ElementsAre(0, 9, 1, 8));
  EXPECT_THAT(indices_in("0,\n1,\n2,\n"), ElementsAre(0, 1, 2));
  EXPECT_THAT(indices_in("000 001 002"), ElementsAre(0, 1, 2));
  EXPECT_EQ(indices_in("0 1\n2 3\n4 5\n6 7\n8 9\n10 11\n").size(), 12U);
}

TEST(IndexText, ThatIsWrongOrInDoubtIsRefusedWithItsCause) {
  const std::vector<std::pair<const char*, const char*>> mistakes{
      {"100,#N/A,520,64", "i:1: the cell `#N/A`"},
      {"1\n#DIV/0!\n2", "i:2: the cell `#DIV/0!`"},
      {"1\t#WERT!\t2", "the cell `#WERT!`"},
      {"1;\"#NV\";2", "the cell `#NV`"},
      {"1,####,2", "the cell `####`"},
      {"1\n####\n2", "i:2: `###` may be a cell"},
      {"102,400\n204,800\n", "i:1: the comma in `102,400` can be read two ways"},
      {"7\n1,234\n", "i:2: the comma in `1,234`"},
      {"7, 5,200, 64", "the comma in `5,200`"},
      {"7;2,5;64", "the comma in `2,5`"},
      {"7,0\n12,0\n3,0\n", "decimal comma"},
      {";0\n0;100,0\n1;7,0\n", "decimal comma"},
      {"102 400\n204 800\n", "the blank in `102 400`"},
      {"7,1,024,64", "thousands separator"},
      {"1,02,400\n7\n", "thousands separator"},
      {"7\n1.000\n2.000", "i:2: the point in `1.000`"},
      {"7\n5.200", "the point in `5.200`"},
      {"0,100\n1,7\n2,520\n", "row numbers"},
      {"1\t100\n2\t7\n", "row numbers"},
      {"0,100\n1,7\n0,520\n1,64\n", "row numbers"},
      {"2,100\n0,7\n1,520\n", "row numbers"},
      {"0,100\n3,7\n4,520\n8,64\n9,300\n15,9\n", "row numbers"},
      {"     0\n0  100\n1    7\n", "row numbers"},
      {",5\n0,100\n1,7\n", "row numbers"},
      {"0    100\n1      7\ndtype: int64", "row numbers"},
      {"index,weight\n7,1\n3,9\n", "2 named columns"},
      {R"({"0":100,"1":7})", "labels"},
      {"[   0    1    2 ... 4997 4998 4999]", "left out"},
      {"NaN\n1", "`NaN` is not a whole number"},
      {"1\n2\nTotal\n3", "i:3: `Total`"},
      {"$100\n7", "`$100`"},
      {"\uff11\uff10\n7", "not a whole number"},
      {"picks 1 2\n3", "`picks`"},
      {"1\n2.5", "not a whole number"},
      {"\"12,5\"", "not a whole number"},
      {"1\n-2", "i:2: `-2` is not from 0"},
      {"4294967296", "is not from 0"},
      {"1.23457E+06", "lost its last digits"},
      {"\x01\x02", "not text"},
      {"PK\x03\x04", "zip archive"},
      {"# nothing\n", "no index"},
  };
  for (const auto& [text, cause] : mistakes) EXPECT_THAT(index_error(text), HasSubstr(cause)) << text;
}

TEST(IndexText, ThatStartsLikeAHeaderOfPandasIsReadWithADoubt) {
  const IndexTable table = parse_index_table("0\n100\n7\n", "i");
  EXPECT_THAT(table.entries, ElementsAre(0, 100, 7));
  EXPECT_THAT(table.doubt, HasSubstr("header=False"));
  EXPECT_NE(parse_index_table("0,1\n100,7\n", "i").doubt, "");
  for (const char* text : {"# picks\n0\n100\n", "pick\n0\n100\n", "100\n0\n", "0 100 7", "[0,\n100]", ",0\n0,0\n1,7\n"})
    EXPECT_EQ(parse_index_table(text, "i").doubt, "") << text;
}

TEST(IndexTableFile, PastItsLimitIsRefusedByItsSize) {
  const Scratch scratch;
  const std::string path = scratch.file("big.txt", "1\n");
  std::filesystem::resize_file(path, most_index_file_bytes + 1);
  EXPECT_THAT(input_error([&] { return load_index_table(path); }), HasSubstr("1 GiB at most"));
}

struct NpySample {
  std::string descr;
  std::vector<std::uint64_t> bits;
  std::string shape = {};  // One axis, if empty.
  char version = 1;
  bool fortran = false;

  [[nodiscard]] std::string bytes() const {
    const std::string header =
        formatted("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}   \n", descr, fortran ? "True" : "False",
                  shape.empty() ? formatted("({},)", bits.size()) : shape);
    std::string file = std::string("\x93NUMPY") + version + '\0' + static_cast<char>(header.size());
    file += std::string(version == 1 ? 1 : 3, '\0') + header;
    const auto width = static_cast<unsigned>(descr.back() - '0');
    for (const std::uint64_t element : bits) {
      for (unsigned i = 0; i < width; ++i)
        file += static_cast<char>(element >> 8 * (descr[0] == '>' ? width - 1 - i : i));
    }
    return file;
  }
};

TEST(NpyIndices, OfEveryTypeByteOrderAndVersion) {
  for (const char* order : {"<", ">"}) {
    for (const char* type : {"i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"}) {
      for (const char version : {'\1', '\2', '\3'}) {
        const NpySample sample{.descr = order + std::string(type), .bits = {100, 7, 0}, .version = version};
        EXPECT_THAT(indices_in(sample.bytes()), ElementsAre(100, 7, 0)) << sample.descr;
      }
    }
  }
  EXPECT_THAT(indices_in(NpySample{"|u1", {200}}.bytes()), ElementsAre(200));
  EXPECT_THAT(indices_in(NpySample{">u4", {0xfffffffe}}.bytes()), ElementsAre(0xfffffffe));
  EXPECT_THAT(indices_in(NpySample{"<f2", {0x5640, 0}}.bytes()), ElementsAre(100, 0));
  EXPECT_THAT(indices_in(NpySample{">f4", {0x42c80000}}.bytes()), ElementsAre(100));
  EXPECT_THAT(indices_in(NpySample{"<f8", {0x4059000000000000}}.bytes()), ElementsAre(100));
}

TEST(NpyIndices, OfAnyShapeComeRowByRow) {
  EXPECT_THAT(indices_in(NpySample{"<i4", {9}, "()"}.bytes()), ElementsAre(9));
  EXPECT_THAT(indices_in(NpySample{"<i4", {1, 2, 3, 4, 5, 6}, "(2L, 3L)"}.bytes()), ElementsAre(1, 2, 3, 4, 5, 6));
  const NpySample by_columns{.descr = "<i2", .bits = {1, 4, 2, 5, 3, 6}, .shape = "(2, 1, 3)", .fortran = true};
  EXPECT_THAT(indices_in(by_columns.bytes()), ElementsAre(1, 2, 3, 4, 5, 6));
  const NpyArray array = parse_npy(by_columns.bytes(), "a");
  EXPECT_THAT(array.shape, ElementsAre(2, 1, 3));
  EXPECT_EQ(array.dtype(), "int16");
}

TEST(NpyIndices, ThatAreNoIndicesOrAreDamagedAreRefused) {
  const std::vector<std::pair<NpySample, const char*>> mistakes{
      {{"<i2", {1, 0xffff}}, "i: element 1 of the array is -1"},
      {{"<u8", {0x100000000}}, "not from 0 to 2^32 - 1"},
      {{"<f4", {0x40200000}}, "2.5, which is not a whole number"},
      {{"<f2", {0x7e00}}, "not a whole number"},
      {{"<f4", {0x4c000000}}, "float32 may have rounded"},
      {{"|b1", {1}}, "mask of booleans"},
      {{"<c8", {1}}, "dtype is `<c8`"},
      {{"<i4", {}}, "no index"},
      {{"<i4", {1}, "(2,)"}, "cut short"},
      {{"<i4", {1, 2}, "(1,)"}, "more than one array"},
      {{"<i4", {}, "(65536, 65536, 65536, 65536)"}, "cut short"},
      {{"<i4", {1}, "(-1,)"}, "damaged"},
      {{"<i4", {1}, "", 4}, "version 4"},
  };
  for (const auto& [sample, cause] : mistakes) EXPECT_THAT(index_error(sample.bytes()), HasSubstr(cause));
  const std::string whole = NpySample{"<i4", {1}}.bytes();
  for (std::size_t size = 6; size < whole.size(); ++size)
    EXPECT_THAT(index_error(whole.substr(0, size)), HasSubstr("cut short")) << size;
}

TEST(IndexText, LeavesOutTheLabelsOfRAndDoubtsTwoBareColumns) {
  EXPECT_THAT(parse_index_table(" [1] 100 7 520\n [4] 64 300 9\n", "i").entries,
              testing::ElementsAre(100, 7, 520, 64, 300, 9));
  EXPECT_THAT(parse_index_table("17,10\n4,7\n25,52\n", "i").doubt, testing::HasSubstr("both columns"));
  EXPECT_EQ(parse_index_table("[17,10\n4,7\n25,52]\n", "i").doubt, "");
}

}  // namespace
}  // namespace cacheprobe::test
