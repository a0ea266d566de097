// examples/path_tracer in CUDA C++, operation for operation. `path_tracer FILE` reads what the example's `--time` has written, and
// prints the seconds that a picture takes, and then the share of its pixels that equal the example's.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Vec3 {
  float x, y, z;
};

struct alignas(16) Sphere {
  Vec3 center;
  float radius;
  Vec3 color;
  uint32_t material;
};

struct Camera {
  Vec3 eye, corner, right, down;
  uint32_t width, height, samples;
};

enum Material : uint32_t { MATTE, METAL, GLASS };
constexpr uint32_t BLOCK_X = 16, BLOCK_Y = 8, MAX_BOUNCES = 12;
constexpr float NEAREST = 1e-3f, ROUGHNESS = 0.04f, REFRACTIVE_INDEX = 1.5f, LEAST_REFLECTION = 0.04f;

__device__ Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ Vec3 operator-(Vec3 a) { return {-a.x, -a.y, -a.z}; }
__device__ Vec3 operator*(Vec3 a, Vec3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ Vec3 operator*(Vec3 a, float b) { return {a.x * b, a.y * b, a.z * b}; }
__device__ Vec3 operator/(Vec3 a, float b) { return {a.x / b, a.y / b, a.z / b}; }
__device__ Vec3 splat(float a) { return {a, a, a}; }
__device__ float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ Vec3 normalize(Vec3 a) { return a * (1.0f / sqrtf(dot(a, a))); }
__device__ Vec3 reflect(Vec3 a, Vec3 normal) { return a - normal * (2.0f * dot(a, normal)); }

// PCG with 64 bits of state and the output function XSH RR.
struct Random {
  uint64_t state, increment;

  __device__ Random(uint64_t seed, uint64_t stream) : increment(stream << 1 | 1) {
    state = seed + increment;
    step();
  }

  __device__ void step() { state = state * 6364136223846793005ull + increment; }

  __device__ float next() {
    uint32_t bits = ((state >> 18) ^ state) >> 27, turn = state >> 59;
    step();
    return float((bits >> turn | bits << (-turn & 31)) >> 8) * 0x1p-24f;
  }
};

__device__ Vec3 any_direction(Random& random) {
  while (true) {
    Vec3 point = Vec3{random.next(), random.next(), random.next()} * 2.0f - splat(1.0f);
    float square = dot(point, point);
    if (1e-6f <= square && square < 1.0f) return normalize(point);
  }
}

__device__ Vec3 through_glass(Vec3 direction, Vec3 outward, Random& random) {
  bool enters = dot(direction, outward) < 0.0f;
  Vec3 normal = enters ? outward : -outward;
  float ratio = enters ? 1.0f / REFRACTIVE_INDEX : REFRACTIVE_INDEX;
  float cosine = -dot(direction, normal);
  float square = 1.0f - ratio * ratio * (1.0f - cosine * cosine);
  float grazing = 1.0f - cosine;
  float fifth = grazing * grazing * grazing * grazing * grazing;
  float reflection = LEAST_REFLECTION + (1.0f - LEAST_REFLECTION) * fifth;
  if (square < 0.0f || random.next() < reflection) return reflect(direction, normal);
  return direction * ratio + normal * (ratio * cosine - sqrtf(square));
}

__device__ Vec3 scatter(uint32_t material, Vec3 direction, Vec3 normal, Random& random) {
  if (material == GLASS) return through_glass(direction, normal, random);
  Vec3 stray = any_direction(random);
  return material == METAL ? reflect(direction, normal) + stray * ROUGHNESS : normal + stray * 0.999f;
}

__device__ Vec3 trace(const Sphere* spheres, int count, Vec3 origin, Vec3 direction, Random& random) {
  Vec3 filter = splat(1.0f);
  for (uint32_t bounce = 0; bounce < MAX_BOUNCES; bounce++) {
    int first = -1;
    float limit = INFINITY;
    for (int index = 0; index < count; index++) {
      Vec3 to_center = spheres[index].center - origin;
      float along = dot(to_center, direction), radius = spheres[index].radius;
      float square = along * along - (dot(to_center, to_center) - radius * radius);
      if (square > 0.0f) {
        float half_chord = sqrtf(square), entry = along - half_chord;
        float distance = entry > NEAREST ? entry : along + half_chord;
        if (distance > NEAREST && distance < limit) first = index, limit = distance;
      }
    }
    if (first < 0) {
      float height = 0.5f * (direction.y + 1.0f);
      return filter * (splat(1.0f - height) + Vec3{0.45f, 0.65f, 1.0f} * height);
    }
    const Sphere& sphere = spheres[first];
    origin = origin + direction * limit;
    direction = normalize(scatter(sphere.material, direction, (origin - sphere.center) / sphere.radius, random));
    filter = filter * sphere.color;
  }
  return splat(0.0f);
}

__device__ uint32_t channel(float linear) { return uint32_t(fminf(sqrtf(linear) * 255.0f, 255.0f)); }

__device__ uint32_t pixel(const Camera& camera, const Sphere* spheres, int count, uint32_t x, uint32_t y) {
  uint64_t index = y * camera.width + x;
  Random random(index * 0x9e3779b97f4a7c15ull, index);
  Vec3 light = splat(0.0f);
  for (uint32_t sample = 0; sample < camera.samples; sample++) {
    Vec3 across = camera.right * (float(x) + random.next());
    Vec3 down = camera.down * (float(y) + random.next());
    light = light + trace(spheres, count, camera.eye, normalize(camera.corner + across + down), random);
  }
  Vec3 mean = light / float(camera.samples);
  return channel(mean.x) | channel(mean.y) << 8 | channel(mean.z) << 16 | 0xffu << 24;
}

__global__ void __launch_bounds__(BLOCK_X * BLOCK_Y)
    render(Camera camera, const Sphere* __restrict__ spheres, int count, uint32_t* __restrict__ pixels) {
  uint32_t x = blockIdx.x * BLOCK_X + threadIdx.x, y = blockIdx.y * BLOCK_Y + threadIdx.y;
  if (x < camera.width && y < camera.height) pixels[y * camera.width + x] = pixel(camera, spheres, count, x, y);
}

static void require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "path_tracer: %s\n", what);
  exit(1);
}

static void ok(cudaError_t code) { require(code == cudaSuccess, cudaGetErrorString(code)); }

int main(int count, char** arguments) {
  FILE* file = count == 2 ? fopen(arguments[1], "rb") : nullptr;
  Camera camera;
  require(file && fread(&camera, sizeof camera, 1, file) == 1, "give it the file that the example's --time writes");
  std::vector<uint32_t> expected(camera.width * camera.height), found(expected.size());
  require(fread(expected.data(), 4, expected.size(), file) == expected.size(), "the file has no whole picture");
  std::vector<Sphere> scene;
  for (Sphere sphere; fread(&sphere, sizeof sphere, 1, file) == 1;) scene.push_back(sphere);

  Sphere* spheres;
  uint32_t* pixels;
  ok(cudaMalloc(&spheres, scene.size() * sizeof(Sphere)));
  ok(cudaMalloc(&pixels, found.size() * 4));
  ok(cudaMemcpy(spheres, scene.data(), scene.size() * sizeof(Sphere), cudaMemcpyHostToDevice));
  dim3 blocks((camera.width + BLOCK_X - 1) / BLOCK_X, (camera.height + BLOCK_Y - 1) / BLOCK_Y);
  auto work = [&] { render<<<blocks, dim3(BLOCK_X, BLOCK_Y)>>>(camera, spheres, scene.size(), pixels); };

  // The same method as `device_seconds` in measure.py.
  cudaEvent_t start, stop;
  ok(cudaEventCreate(&start));
  ok(cudaEventCreate(&stop));
  std::vector<float> milliseconds(15);
  for (float& time : milliseconds) {
    work();
    ok(cudaEventRecord(start));
    for (int call = 0; call < 10; call++) work();
    ok(cudaEventRecord(stop));
    ok(cudaEventSynchronize(stop));
    ok(cudaEventElapsedTime(&time, start, stop));
  }
  ok(cudaGetLastError());
  std::sort(milliseconds.begin(), milliseconds.end());

  ok(cudaMemcpy(found.data(), pixels, found.size() * 4, cudaMemcpyDeviceToHost));
  size_t equal = 0;
  for (size_t index = 0; index < found.size(); index++) equal += found[index] == expected[index];
  printf("%.9g\n%.9g\n", milliseconds[milliseconds.size() / 2] / 1e4, double(equal) / found.size());
}
