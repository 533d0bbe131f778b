#include "linalg/dnnl.h"

#include "base/error.h"
#include "base/spare_memory.h"

#if __has_include(<oneapi/dnnl/dnnl.h>)
#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>

#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "base/cpu.h"
#include "base/private_library.h"
#include "base/setting.h"

// Calls a function of the loaded library, with the type that its header declares.
#define TESSERA_DNNL(name)                                                     \
  ([] {                                                                        \
    static const auto function = symbol<decltype(dnnl_##name)>("dnnl_" #name); \
    return function;                                                           \
  }())

namespace tessera {
namespace {

// oneDNN does not check all of its allocations, and crashes where one fails. So under `ulimit -v` or `-d`, it
// is entered only with memory to spare.
constexpr std::size_t kMegabytesToLoad = 128;
constexpr std::size_t kMegabytesToRun = 32;

void* library() {
  static void* const handle = [] {
    const std::string name = fmt::format("libdnnl.so.{}", DNNL_VERSION_MAJOR);
    // Binding now settles which OpenMP it calls, whatever is loaded later.
    void* opened = dlopen(find_private_library(name).value_or(name).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (opened == nullptr) fail("cannot load oneDNN: {}", dlerror());
    return opened;
  }();
  return handle;
}

template <class Function>
Function* symbol(const char* name) {
  void* address = dlsym(library(), name);
  if (address == nullptr) fail("oneDNN lacks {}", name);
  return reinterpret_cast<Function*>(address);
}

// The loader binds oneDNN to the process's OpenMP, such as PyTorch's, before its own.
template <class Function>
Function* openmp_symbol(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  return address != nullptr ? reinterpret_cast<Function*>(address) : symbol<Function>(name);
}

void check(dnnl_status_t status) {
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success)
    fail("oneDNN failed with status {}; use {}", static_cast<int>(status), setting("precision", "f32"));
}

template <class Handle>
using Owned = std::unique_ptr<Handle, dnnl_status_t (*)(Handle*)>;

template <class Handle, class Create, class... Args>
Owned<Handle> create(Create make, dnnl_status_t (*destroy)(Handle*), Args... args) {
  Handle* handle = nullptr;
  check(make(&handle, args...));
  return {handle, destroy};
}

// What differs between versions 2 and 3: memory descriptors became opaque, and operation descriptors went.
#if DNNL_VERSION_MAJOR >= 3
using Layout = const_dnnl_memory_desc_t;

auto plain_layout(const dnnl_dims_t shape, dnnl_data_type_t type, dnnl_format_tag_t order) {
  return create(TESSERA_DNNL(memory_desc_create_with_tag), TESSERA_DNNL(memory_desc_destroy), 2, shape, type,
                order);
}

auto plan_matmul(dnnl_engine_t engine, Layout left, Layout right, Layout out,
                 const_dnnl_primitive_attr_t options) {
  return create(TESSERA_DNNL(matmul_primitive_desc_create), TESSERA_DNNL(primitive_desc_destroy), engine,
                left, right, nullptr, out, options);
}
#else
using Layout = const dnnl_memory_desc_t*;

auto plain_layout(const dnnl_dims_t shape, dnnl_data_type_t type, dnnl_format_tag_t order) {
  auto layout = std::make_unique<dnnl_memory_desc_t>();
  check(TESSERA_DNNL(memory_desc_init_by_tag)(layout.get(), 2, shape, type, order));
  return layout;
}

auto plan_matmul(dnnl_engine_t engine, Layout left, Layout right, Layout out,
                 const_dnnl_primitive_attr_t options) {
  dnnl_matmul_desc_t operation;
  check(TESSERA_DNNL(matmul_desc_init)(&operation, left, right, nullptr, out));
  return create(TESSERA_DNNL(primitive_desc_create), TESSERA_DNNL(primitive_desc_destroy), &operation,
                options, engine, nullptr);
}
#endif

dnnl_engine_t engine() {
  static dnnl_engine* const shared = [] {
    constexpr dnnl_cpu_isa_t kCaps[] = {dnnl_cpu_isa_sse41, dnnl_cpu_isa_avx2, dnnl_cpu_isa_avx512_core_bf16,
                                        dnnl_cpu_isa_avx512_core_amx};
    // Builds for other architectures have no cap, and need none.
    TESSERA_DNNL(set_max_cpu_isa)(kCaps[static_cast<int>(cpu_level())]);
    return create(TESSERA_DNNL(engine_create), TESSERA_DNNL(engine_destroy), dnnl_cpu, std::size_t{0})
        .release();
  }();
  return shared;
}

// Our workers fill the cores already, and more threads could sum in another order. oneDNN reads OpenMP's
// limit both when planning and when running. The limit belongs to the thread, which may be that of a program
// that uses OpenMP itself, so it is put back.
class OneThread {
 public:
  OneThread() {
    if (!has_spare(kMegabytesToRun)) throw std::bad_alloc();
    before_ = exchange_limit(1);
  }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread() { exchange_limit(before_); }

 private:
  static int exchange_limit(int limit) {
    static const unsigned runtime = TESSERA_DNNL(version)()->cpu_runtime;
    if (runtime == DNNL_RUNTIME_SEQ) return 1;
    if (runtime != DNNL_RUNTIME_OMP)
      fail("this oneDNN has threads other than OpenMP's, which cannot be limited");
    static const auto get = openmp_symbol<int()>("omp_get_max_threads");
    static const auto set = openmp_symbol<void(int)>("omp_set_num_threads");
    const int before = get();
    set(limit);
    return before;
  }

  int before_ = 1;
};

dnnl_stream_t this_threads_stream() {
  thread_local const Owned<dnnl_stream> stream =
      create(TESSERA_DNNL(stream_create), TESSERA_DNNL(stream_destroy), engine(), dnnl_stream_default_flags);
  return stream.get();
}

class Primitive {
 public:
  explicit Primitive(Owned<dnnl_primitive_desc> plan)
      : plan_(std::move(plan)),
        primitive_(create(TESSERA_DNNL(primitive_create), TESSERA_DNNL(primitive_destroy), plan_.get())) {}

  Layout layout(int role) const {
    return TESSERA_DNNL(primitive_desc_query_md)(plan_.get(), dnnl_query_exec_arg_md, role);
  }
  std::size_t bytes(int role) const { return TESSERA_DNNL(memory_desc_get_size)(layout(role)); }

  void run(std::initializer_list<std::pair<int, const void*>> operands) const {
    const OneThread alone;
    dnnl_stream_t stream = this_threads_stream();
    std::vector<Owned<dnnl_memory>> memories;
    std::vector<dnnl_exec_arg_t> arguments;
    for (const auto& [role, data] : operands) {
      if (bytes(role) == 0) continue;
      memories.push_back(create(TESSERA_DNNL(memory_create), TESSERA_DNNL(memory_destroy), layout(role),
                                engine(), const_cast<void*>(data)));
      arguments.push_back({role, memories.back().get()});
    }
    check(TESSERA_DNNL(primitive_execute)(primitive_.get(), stream, static_cast<int>(arguments.size()),
                                          arguments.data()));
    check(TESSERA_DNNL(stream_wait)(stream));
  }

 private:
  Owned<dnnl_primitive_desc> plan_;
  Owned<dnnl_primitive> primitive_;
};

class LoadedGemm : public DnnlGemm {
 public:
  LoadedGemm(dnnl_dim_t depth, dnnl_data_type_t type)
      : matmul_(plan_gemm(depth, type)), reorder_(plan_packing(depth, type)) {}

  std::size_t packed_bytes() const override { return matmul_.bytes(DNNL_ARG_WEIGHTS); }
  std::size_t scratch_bytes() const override { return matmul_.bytes(DNNL_ARG_SCRATCHPAD); }

  void pack(const void* columns, void* packed) const override {
    std::vector<char> scratch(reorder_.bytes(DNNL_ARG_SCRATCHPAD));
    reorder_.run({{DNNL_ARG_FROM, columns}, {DNNL_ARG_TO, packed}, {DNNL_ARG_SCRATCHPAD, scratch.data()}});
  }

  void multiply(const void* left, const void* packed, float* out, void* scratch) const override {
    matmul_.run({{DNNL_ARG_SRC, left},
                 {DNNL_ARG_WEIGHTS, packed},
                 {DNNL_ARG_DST, out},
                 {DNNL_ARG_SCRATCHPAD, scratch}});
  }

 private:
  // Scratch space from the caller is what lets threads share a primitive.
  static Owned<dnnl_primitive_attr> shareable() {
    auto options = create(TESSERA_DNNL(primitive_attr_create), TESSERA_DNNL(primitive_attr_destroy));
    check(TESSERA_DNNL(primitive_attr_set_scratchpad_mode)(options.get(), dnnl_scratchpad_mode_user));
    return options;
  }

  static Owned<dnnl_primitive_desc> plan_gemm(dnnl_dim_t depth, dnnl_data_type_t type) {
    const dnnl_dims_t left = {kSide, depth};
    const dnnl_dims_t right = {depth, kSide};
    const dnnl_dims_t out = {kSide, kSide};
    return plan_matmul(engine(), plain_layout(left, type, dnnl_ab).get(),
                       plain_layout(right, type, dnnl_format_tag_any).get(),
                       plain_layout(out, dnnl_f32, dnnl_ab).get(), shareable().get());
  }

  Owned<dnnl_primitive_desc> plan_packing(dnnl_dim_t depth, dnnl_data_type_t type) const {
    const dnnl_dims_t right = {depth, kSide};
    return create(TESSERA_DNNL(reorder_primitive_desc_create), TESSERA_DNNL(primitive_desc_destroy),
                  plain_layout(right, type, dnnl_ba).get(), engine(), matmul_.layout(DNNL_ARG_WEIGHTS),
                  engine(), shareable().get());
  }

  Primitive matmul_;
  Primitive reorder_;
};

}  // namespace

bool DnnlGemm::loads() {
  static const bool loaded = [] {
    if (!has_spare(kMegabytesToLoad)) return false;
    try {
      const OneThread alone;
      return true;
    } catch (const Error&) {
      return false;
    }
  }();
  return loaded;
}

const DnnlGemm& DnnlGemm::of(std::size_t depth, ElementType type) {
  using Key = std::pair<std::size_t, ElementType>;
  // Every tile comes here, so a thread takes the lock only for a shape that is new to it.
  thread_local std::map<Key, const DnnlGemm*> seen;
  const DnnlGemm*& own = seen[{depth, type}];
  if (own != nullptr) return *own;

  static std::mutex mutex;
  // Never destroyed: at exit the library may have gone first.
  static auto& known = *new std::map<Key, std::unique_ptr<DnnlGemm>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<DnnlGemm>& gemm = known[{depth, type}];
  if (gemm == nullptr) {
    const OneThread alone;
    gemm = std::make_unique<LoadedGemm>(depth, type == ElementType::bf16 ? dnnl_bf16 : dnnl_f32);
  }
  own = gemm.get();
  return *own;
}

}  // namespace tessera

#else

bool tessera::DnnlGemm::loads() { return false; }
const tessera::DnnlGemm& tessera::DnnlGemm::of(std::size_t, ElementType) { fail("this build lacks oneDNN"); }

#endif
