cmake_minimum_required(VERSION 3.18...4.1)
project(orthogon LANGUAGES CXX)

option(ORTHOGON_EMULATE_AVX512 "Also compile the 512-bit kernels for AVX2, to test them" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "Orthogon needs GCC or Clang vector extensions. On Windows, use clang-cl.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_orthogon_core NOMINSIZE
  native/binding/module.cpp
  native/core/cost.cpp
  native/core/dispatch.cpp
  native/core/fourier.cpp
  native/core/grams.cpp
  native/core/layers.cpp
  native/core/pool.cpp
  native/core/reflections.cpp
  native/core/run.cpp
  native/core/search/head.cpp
  native/core/search/list.cpp
  native/core/search/names.cpp
  native/core/search/probing.cpp
  native/core/search/queries.cpp
  native/core/search/router.cpp
  native/core/search/search.cpp
  native/core/search/segment.cpp
  native/core/search/shortlists.cpp
  native/core/search/store.cpp
  native/core/search/trellis.cpp
  native/core/transport.cpp
  native/core/trees.cpp)
target_include_directories(_orthogon_core PRIVATE native)
target_link_libraries(_orthogon_core PRIVATE Threads::Threads)
target_compile_definitions(_orthogon_core PRIVATE
  ORTHOGON_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

# clang-cl ignores the flag that fuses products with sums, unless it has this prefix.
if(MSVC)
  set(FUSE_PRODUCTS /clang:-ffp-contract=fast)
else()
  set(FUSE_PRODUCTS -ffp-contract=fast)
endif()

# Compiles the one kernel source into namespace orthogon::<name>.
function(add_kernels name vector_bytes)
  add_library(${name} OBJECT native/core/kernels/target.cpp)
  target_include_directories(${name} PRIVATE native)
  target_compile_definitions(${name} PRIVATE
    ORTHOGON_TARGET=${name} ORTHOGON_VECTOR_BYTES=${vector_bytes})
  target_compile_options(${name} PRIVATE ${FUSE_PRODUCTS} -Wno-psabi ${ARGN})
  # A kind of output that has no case in emit.h would be undefined behaviour at run time.
  target_compile_options(${name} PRIVATE -Werror=switch)
  # Without these flags, GCC emits all the dependent butterflies of one vector in sequence, and the
  # processor stalls on their latency.
  target_compile_options(${name} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter;-fschedule-insns;-fsched-pressure>")
  target_link_libraries(_orthogon_core PRIVATE ${name})
  string(TOUPPER ${name} upper)
  target_compile_definitions(_orthogon_core PRIVATE ORTHOGON_HAS_${upper})
endfunction()

# The kernels of vector search, into the same namespace.
function(add_search_kernels name vector_bytes)
  add_library(${name}_search OBJECT native/core/kernels/search/target.cpp)
  target_include_directories(${name}_search PRIVATE native)
  target_compile_definitions(${name}_search PRIVATE
    ORTHOGON_TARGET=${name} ORTHOGON_VECTOR_BYTES=${vector_bytes})
  target_compile_options(${name}_search PRIVATE ${FUSE_PRODUCTS} -Wno-psabi ${ARGN})
  target_link_libraries(_orthogon_core PRIVATE ${name}_search)
endfunction()

add_kernels(baseline 16)
add_search_kernels(baseline 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  target_sources(_orthogon_core PRIVATE native/core/cpu.cpp)
  add_kernels(avx2 32 -mavx2 -mfma)
  add_kernels(avx512 64 -mavx512f -mavx512dq -mavx512vl -mfma)
  add_search_kernels(avx2 32 -mavx2 -mfma)
  add_search_kernels(avx512 64 -mavx512f -mavx512dq -mavx512vl -mfma
    -mavx512bw -mavx512vbmi -mavx512vbmi2 -mavx512vnni)
  if(ORTHOGON_EMULATE_AVX512)
    add_kernels(avx512_emulated 64 -mavx2 -mfma)
  endif()
endif()

install(TARGETS _orthogon_core LIBRARY DESTINATION orthogon)
